"""The built book, as a reader meets it in a browser."""

import re
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from bs4 import BeautifulSoup

from cvbook.publish import PublishError, site
from cvbook.publish.browser import serving, visit
from cvbook.publish.sources import book_root, parts

PAGES = ["index", *(page for pages in parts().values() for page in pages)]
RAW_TEX = r"\\[A-Za-z]{2,}|\\[(\[]|\$[^$\s]+\$|\{(?:eq|cite\S*|prf:\w+)\}"
PROSE = """() => {
    const article = document.querySelector("article").cloneNode(true);
    article.querySelectorAll("pre, code, mjx-container").forEach((e) => e.remove());
    return article.textContent;
}"""


@pytest.fixture(scope="module")
def address(built):
    with serving(built) as root:
        yield root


def test_a_warning_stops_the_build(tmp_path):
    (tmp_path / "_config.yml").write_text("title: x")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index")
    (tmp_path / "index.md").write_text("# x\n\n[gone](missing.md)")
    with pytest.raises(PublishError, match=r"missing\.md"):
        site.build(tmp_path / "out", root=tmp_path)


def test_every_page_is_in_the_contents():
    files = [p for p in (book_root() / "chapters").iterdir() if p.suffix in (".md", ".ipynb")]
    assert {f"chapters/{path.stem}" for path in files} == set(PAGES[1:])


def test_no_link_is_broken_and_every_image_is_described(built):
    soups = {
        f"/{p}.html": BeautifulSoup((built / f"{p}.html").read_bytes(), "html.parser")
        for p in PAGES
    }
    ids = {name: {tag["id"] for tag in soup.select("[id]")} for name, soup in soups.items()}
    for name, soup in soups.items():
        for link in soup.select("a[href]"):
            target, fragment = urldefrag(urljoin(name, link["href"]))
            if target.startswith("/"):
                assert (built / unquote(target[1:])).exists(), (name, target)
                assert not fragment or unquote(fragment) in ids[target], (name, target, fragment)
        for image in soup.select("article img"):
            assert " " in image["alt"], name


@pytest.mark.parametrize("name", PAGES)
def test_a_page_works(name, address, browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console",
        lambda m: m.type == "error" and "favicon" not in str(m.location) and faults.append(m.text),
    )
    page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
    visit(page, f"{address}{name}.html")
    assert not re.findall(RAW_TEX, page.evaluate(PROSE))
    assert page.locator("mjx-merror, mjx-mtext[style*='red']").count() == 0
    assert page.locator(".solution .cell:visible").evaluate_all(
        "cells => cells.every(c => c.closest('.toggle-hidden'))"
    )

    for explorer in page.locator(".cv-explorer").all():
        sliders, picture = explorer.locator("input").all(), explorer.locator("img")
        assert sliders
        for slider in sliders:
            before = picture.get_attribute("src")
            slider.press("ArrowRight" if slider.input_value() == "0" else "ArrowLeft")
            assert picture.get_attribute("src") != before
            assert picture.evaluate(
                "async (image) => { await image.decode(); return image.naturalWidth }"
            )

    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 400", timeout=5000)
    assert page.url == f"{address}{name}.html"
    assert not faults


def test_the_chapter_list_works_on_a_phone(address, browser):
    page = browser.new_page(viewport={"width": 400, "height": 800})
    visit(page, address)
    page.locator(".primary-toggle:visible").first.click()
    page.locator(".bd-sidebar-primary").get_by_text("Twenty orders of magnitude").click()
    page.wait_for_url("**/twenty_orders.html")
    assert "Twenty orders" in page.locator("article h1").inner_text()
