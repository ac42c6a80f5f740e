"""A reader's own copy of the book: numbered notebooks, in which no solution can run."""

import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from cvbook.publish.references import bibliography, numbering, resolve
from cvbook.publish.refresh import METADATA
from cvbook.publish.sources import (
    book_root,
    chapters,
    find_copy,
    heading,
    pages,
    parts,
    read_page,
    tags,
    title,
    write_new,
)

CONTENTS = "00_contents.ipynb"
SITE_ONLY = {"api"}  # Sphinx writes it from the docstrings
WELCOME = (
    "This is your own copy. Change a seed or a width, and choose *Run All Cells* from the *Run* "
    "menu. Click a grey line of code to unfold it. Under each exercise is a solution to unfold."
)


def file_names(folder: Path) -> dict[str, str]:
    """Return each page's file: the one that the reader has already, or else a numbered one."""
    appendices = [page for page in pages() if page not in chapters() and page.stem not in SITE_ONLY]
    prefixes = {page.stem: f"{number:02}" for number, page in enumerate(chapters(), 1)}
    prefixes |= {page.stem: chr(ord("A") + k) for k, page in enumerate(appendices)}
    return {
        page: find_copy(folder, page, r"(\d+_|[A-Z]_)?") or f"{prefix}_{page}.ipynb"
        for page, prefix in prefixes.items()
    }


def with_solutions_as_text(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Move each solution's code into its fold, and put the check straight under the answer."""
    kept: list[NotebookNode] = []
    for cell in cells:
        if cell.cell_type == "code" and "solution" in tags(cell):
            fold = kept[-1].source.strip().strip("`").rstrip()
            kept[-1].source = f"`````{fold}\n\n```python\n{cell.source}\n```\n`````"
        elif "check" in tags(cell):
            cell.outputs, cell.execution_count = [], None
            kept.insert(-1, cell)
        else:
            kept.append(cell)
    return kept


def readers_page(path: Path, files: dict[str, str]) -> NotebookNode:
    notebook = read_page(path)
    notebook.cells = with_solutions_as_text(notebook.cells)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.metadata.pop("jupyter", None)  # a solution folds itself
            text = re.sub(r"```\{learning-goals\} (\w+)\s+```", goals_link, cell.source)
            text = re.sub(r"```\{bibliography\}[^`]*```", lambda _: bibliography(), text)
            cell.source = resolve(text, files)
    if path in chapters():
        notebook.cells[0].source = numbering(chapters().index(path) + 1) + notebook.cells[0].source
    notebook.metadata = nbformat.from_dict(METADATA)
    return notebook


def goals_link(match: re.Match[str]) -> str:
    return f"- [{heading(book_root() / 'chapters' / f'{match[1]}.ipynb')}]({match[1]}.ipynb)"


def contents(files: dict[str, str]) -> NotebookNode:
    paths, lines = {page.stem: page for page in pages()}, [f"# {title()}", "", WELCOME]
    for part, names in parts().items():
        lines += ["", f"## {part}", ""]
        for page in (Path(name).name for name in names if Path(name).name in files):
            number = f"{chapters().index(paths[page]) + 1}." if paths[page] in chapters() else "-"
            lines.append(f"{number} [{heading(paths[page])}]({files[page]})")
    return new_notebook(cells=[new_markdown_cell("\n".join(lines))], metadata=METADATA)


def write_copy(folder: Path) -> None:
    """Write the pages that the folder lacks, with a contents page and the pictures."""
    files = file_names(folder)
    notebooks = {files[p.stem]: readers_page(p, files) for p in pages() if p.stem in files}
    notebooks[CONTENTS] = contents(files)
    pictures = {path.name: path.read_bytes() for path in (book_root() / "chapters").glob("*.svg")}
    write_new(folder, pictures | {n: nbformat.writes(nb).encode() for n, nb in notebooks.items()})
