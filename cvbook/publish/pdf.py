"""Print the built site as a book. The scripts and styles in ``printing`` lay it out."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pylopdf_fonts_jp
import yaml
from playwright.sync_api import Error, Page, Route
from pypdf import PdfReader

from cvbook.publish import PublishError
from cvbook.publish.binding import bind, page_numbers, running_heads
from cvbook.publish.browser import chromium, first_line, serving, visit
from cvbook.publish.sources import book_root, parts, title

PRINTING = Path(__file__).with_name("printing")
FONTS = [*Path(matplotlib.get_data_path(), "fonts", "ttf").iterdir(), pylopdf_fonts_jp.serif_path()]
MOST_PASSES = 6

report = partial(print, flush=True)


def supply(route: Route) -> None:
    """Answer the browser with a file of ``printing``, or with a font from a dependency."""
    files = {file.name: file for file in [*PRINTING.iterdir(), *FONTS]}
    route.fulfill(path=files[route.request.url.rpartition("/")[2]])


def call(page: Page, function: str, argument: Any) -> Any:
    """Call a function of ``print.js``."""
    script = "async ([name, argument]) => (await import('./print.js'))[name](argument)"
    return page.evaluate(script, [function, argument])


def print_pages(page: Page, tagged: bool = False) -> PdfReader:
    pdf = page.pdf(prefer_css_page_size=True, print_background=True, tagged=tagged)
    return PdfReader(io.BytesIO(pdf))


def print_until_settled(page: Page) -> PdfReader:
    """Print until the page numbers in the text are true: filling them in can move a line."""
    numbers: dict[str, int] = {}
    for attempt in range(1, MOST_PASSES + 1):
        report(f"Printing, pass {attempt}…")
        book = print_pages(page, tagged=bool(numbers))
        stated, numbers = numbers, page_numbers(book)
        if stated == numbers:
            return book
        call(page, "number", numbers)
    raise PublishError(f"the page numbers did not settle in {MOST_PASSES} passes")


def print_book(site: Path) -> bytes:
    """Return the PDF, and report each stage on the way."""
    author = yaml.safe_load((book_root() / "_config.yml").read_text(encoding="utf-8"))["author"]
    try:
        with serving(site) as root, chromium() as browser:
            report("Setting the chapters…")
            page = browser.new_page()
            page.route(f"{root}printing/**", supply)
            visit(page, f"{root}printing/book.html")
            details = {"title": title(), "author": author, "pages": list(parts().items())}
            outline = call(page, "compose", details)
            book = print_until_settled(page)
            report(f"Binding {len(book.pages)} pages…")
            call(page, "runningHeads", running_heads(book, outline))
            heads = print_pages(page)
    except Error as error:
        raise PublishError(f"the book did not print: {first_line(error)}") from error
    return bind(book, heads, outline, author)
