"""The book in print."""

import io
import re

from pypdf import PdfReader

from cvbook.publish.pdf import print_book
from cvbook.publish.sources import parts

PAGES = ["index", *(page for pages in parts().values() for page in pages)]


def test_the_pdf_has_contents_figures_and_solutions(built, needs_browser):
    pages = PdfReader(io.BytesIO(print_book(built))).pages
    entries = re.findall(r"^(.+?) (\d+)$", pages[1].extract_text(), re.MULTILINE)
    assert len(entries) == len(PAGES)
    for name, number in entries[1:]:
        text = pages[int(number) - 1].extract_text()
        assert "".join(name.split()) in "".join(text.split())[:150]  # list numbers may come first
        assert text.endswith(number)
    starts = {name: int(number) for name, number in entries}
    assert starts["For the lecturer"] - starts["Wirtinger rules"] == 1
    first_chapter = pages[int(entries[1][1]) - 1 : int(entries[2][1]) - 1]
    assert sum(len(page.images) for page in first_chapter) == 4
    assert "The biases cost the same" in " ".join(
        " ".join(p.extract_text() for p in first_chapter).split()
    )
