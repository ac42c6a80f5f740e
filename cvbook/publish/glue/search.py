"""Index the built pages by section, for ``search.js``. Sphinx's own index knows only pages."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

UNSEARCHED = ".headerlink, .solution, details, .onlyprint, .toctree-wrapper, .cv-table, div.math"
PLACES = "section:has(> :is(h1, h2, h3)), dl.py"
# What is being defined: stressed words, the titles of theorems, and the glossary's entries.
TERMS = (
    "p:not(.cv-caption, .citation p) > :is(em, strong), .proof > .admonition-title,"
    "td:first-child > p > a"
)
# A full stop that is not inside \( ... \).
SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[A-Z])(?!(?:(?!\\\().)*\\\))")


def plain(tag: Tag) -> str:
    return " ".join(tag.get_text().split())


def entries(article: Tag) -> Iterator[dict[str, Any]]:
    """Yield each section and each name of the API, last first, without what is nested in it."""
    for lead_in in article.select("p:has(+ div.math)"):
        lead_in.append(" …")
    for tag in article.select(UNSEARCHED):
        tag.extract()
    for place in reversed(article.select(PLACES)):
        heading = place.extract().select("h1, h2, h3, dt")[0].extract()
        is_name = heading.name == "dt"
        anchor = heading.get("id", "") if is_name else place["id"]
        terms = [plain(tag) for tag in place.select(TERMS)]
        code = [line.strip() for pre in place.select("pre") for line in pre.text.splitlines()]
        for row in place.select("tr"):
            row.string = " · ".join(filter(None, map(plain, row.select("th, td"))))
        passages = [plain(tag) for tag in place.select("p, tr")]
        yield {
            "anchor": anchor,
            "kind": "name" if is_name else "page" if heading.name == "h1" else "section",
            "heading": anchor if is_name else plain(heading),
            "terms": terms,
            "sentences": [s for passage in passages for s in SENTENCE_END.split(passage) if s],
            "code": code,
        }


def glossary(article: Tag) -> dict[str, str]:
    """Return the page that explains each term. A comma parts a term from its short form."""
    return {
        term: Path(str(link["href"])).stem
        for link in article.select("td:first-child a")
        for term in plain(link).split(", ")
    }


def write_index(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    index: dict[str, Any] = {"glossary": {}, "entries": []}
    for name in app.env.collect_relations():  # in reading order
        html = Path(app.outdir, f"{name}.html").read_text(encoding="utf-8")
        article = BeautifulSoup(html, "html.parser").select("article")[0]
        if name.endswith("glossary"):
            index["glossary"] = glossary(article)
        found = list(entries(article))[::-1]
        index["entries"] += [e | {"page": name, "title": found[0]["heading"]} for e in found]
    script = f"const BOOK_INDEX = {json.dumps(index, ensure_ascii=False)};"
    Path(app.outdir, "searchindex.js").write_text(script, encoding="utf-8")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", write_index)
