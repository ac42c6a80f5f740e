"""Print the built site as one PDF."""

import io
from pathlib import Path

from pypdf import PdfReader

from cvbook.publish.browser import chromium, serving, visit
from cvbook.publish.sources import parts, title

PRINTING = Path(__file__).with_name("printing")
FOOTER = '<div style="width: 100%; text-align: center; font-size: 9px" class="pageNumber"></div>'
NUMBER_CONTENTS = """(numbers) => document.querySelectorAll("#print-contents a").forEach(
    (entry) => entry.lastChild.textContent = numbers[entry.hash.slice(1)])"""


def print_book(site: Path) -> bytes:
    """Return the PDF. It is printed twice, because the contents need the page numbers."""
    with serving(site) as root, chromium() as browser:
        page = browser.new_page(color_scheme="light")
        page.emulate_media(media="print")
        visit(page, f"{root}chapters/notation.html")  # any page that loads MathJax
        page.add_style_tag(path=PRINTING / "print.css")
        book = {"root": root, "title": title(), "parts": [("", ["index"]), *parts().items()]}
        page.evaluate((PRINTING / "print.js").read_text(encoding="utf-8"), book)

        def print_pages(final: bool) -> bytes:
            return page.pdf(
                prefer_css_page_size=True,
                print_background=True,
                display_header_footer=True,
                header_template="<div></div>",
                footer_template=FOOTER,
                outline=final,
                tagged=final,
            )

        draft = PdfReader(io.BytesIO(print_pages(final=False)))
        numbers = {
            name.lstrip("/"): (draft.get_destination_page_number(place) or 0) + 1
            for name, place in draft.named_destinations.items()
        }
        page.evaluate(NUMBER_CONTENTS, numbers)
        return print_pages(final=True)
