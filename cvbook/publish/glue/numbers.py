"""Number the figures and tables of a page, and keep each number on one line."""

import re
from collections import Counter
from typing import Any

from bs4 import BeautifulSoup
from sphinx.application import Sphinx

SCIENTIFIC = re.compile(r"(≈?[-−]?\b\d[\d.]*e[-+−]\d+)")


def number_captions(page: BeautifulSoup) -> None:
    """Begin each caption with "Figure 3.2" or "Table 3.1". An appendix lends its initial."""
    title = page.select_one("h1")
    chapter = re.match(r"\d+|.?", title.get_text() if title else "")
    assert chapter
    counts: Counter[str] = Counter()
    kind = "Figure"
    for item in page.select(".cell_output :is(img, .cv-table, .cv-caption)"):
        if "cv-caption" not in item.get_attribute_list("class"):
            kind = "Figure" if item.name == "img" else "Table"
            continue
        counts[kind] += 1
        label = page.new_tag("span", attrs={"class": "caption-number"})
        label.string = f"{kind} {chapter[0]}.{counts[kind]}"
        item["id"] = f"{kind.lower()}-{counts[kind]}"
        item.insert(0, " ")
        item.insert(0, label)


def keep_exponents(page: BeautifulSoup) -> None:
    """Mark numbers such as 1e-05, which a browser would break at the hyphen."""
    for text in page.find_all(string=SCIENTIFIC):
        if text.find_parent(["pre", "script", "style"]) or text.find_parent(class_="math"):
            continue
        pieces: list[Any] = SCIENTIFIC.split(str(text))
        for i in range(1, len(pieces), 2):
            pieces[i] = page.new_tag("span", attrs={"class": "cv-number"}, string=pieces[i])
        text.replace_with(*pieces)


def mark_numbers(app: Sphinx, name: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if "body" in context:
        page = BeautifulSoup(context["body"], "html.parser")
        number_captions(page)
        keep_exponents(page)
        context["body"] = str(page)


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", mark_numbers)
