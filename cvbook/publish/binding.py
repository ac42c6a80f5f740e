"""Bind printed pages into a book: lay the running heads over them, and add the bookmarks."""

import io
import logging
from collections.abc import Iterator
from typing import NotRequired, TypedDict

from pypdf import PdfReader, PdfWriter
from pypdf.generic import Fit, IndirectObject

# pypdf copies the pictures' colour profiles as new objects, and then warns that there are more.
logging.getLogger("pypdf._writer").addFilter(lambda record: "trailer size" not in record.msg)


class Entry(TypedDict):
    """A part, a chapter or a section. ``place`` names a destination in the PDF."""

    title: str
    place: str
    children: list[Entry]
    part: NotRequired[bool]


def page_numbers(book: PdfReader) -> dict[str, int]:
    """Return the page of each place that a link points to, counting from 1."""
    return {
        name.lstrip("/"): (book.get_destination_page_number(place) or 0) + 1
        for name, place in book.named_destinations.items()
    }


def chapters(outline: list[Entry]) -> Iterator[Entry]:
    for entry in outline:
        yield from entry["children"] if entry.get("part") else [entry]


def running_heads(book: PdfReader, outline: list[Entry]) -> list[str]:
    """Return each page's head: the title of its chapter, or nothing where a chapter opens."""
    numbers = page_numbers(book)
    openings = {numbers[entry["place"]]: entry["title"] for entry in chapters(outline)}
    heads, current = [], ""
    for number in range(1, len(book.pages) + 1):
        current = openings.get(number, current)
        heads.append("" if number in openings else current)
    return heads


def bind(book: PdfReader, heads: PdfReader, outline: list[Entry], author: str) -> bytes:
    writer = PdfWriter(clone_from=book)
    for page, head in zip(writer.pages, heads.pages, strict=True):
        page.merge_page(head)
        page.compress_content_streams()
    places = {name.lstrip("/"): place for name, place in book.named_destinations.items()}

    def bookmark(entries: list[Entry], parent: IndirectObject | None) -> None:
        for entry in entries:
            place = places[entry["place"]]
            item = writer.add_outline_item(
                title=entry["title"],
                page_number=book.get_destination_page_number(place),
                parent=parent,
                fit=Fit.xyz(top=place.top),
                is_open=entry.get("part", False),
            )
            bookmark(entry["children"], item)

    bookmark(outline, None)
    writer.add_metadata({"/Author": author})
    writer.page_mode = "/UseOutlines"
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()
