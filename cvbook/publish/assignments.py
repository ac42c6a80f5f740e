"""Make a student's notebook from a chapter, by the tags on its cells."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cvbook.publish import PublishError
from cvbook.publish.references import numbering, resolve
from cvbook.publish.refresh import METADATA
from cvbook.publish.sources import chapters, find_copy, read_page, tags, write_new

STUDENT_TAGS = {"setup", "exercise", "starter", "check"}
INSTRUCTIONS = (
    "Run the first cells once. In a computer exercise, replace each `...` with your own code, "
    "then run the cell below it: it says what is wrong, or prints `Correct.`"
)


def student_notebook(chapter: NotebookNode, number: int) -> NotebookNode:
    """Keep the cells that a student needs, less their outputs, and leave room for pen answers."""
    heading = chapter.cells[0].source.splitlines()[0]
    cells = [new_markdown_cell(f"{numbering(number)}{heading}: exercises\n\n{INSTRUCTIONS}")]
    for cell, following in zip(chapter.cells, [*chapter.cells[1:], None], strict=True):
        if tags(cell) & STUDENT_TAGS:
            if cell.cell_type == "code":
                cells.append(new_code_cell(cell.source, metadata=cell.metadata))
            else:
                cells.append(new_markdown_cell(resolve(cell.source, {}), metadata=cell.metadata))
        if "exercise" in tags(cell) and following and "starter" not in tags(following):
            cells.append(new_markdown_cell("*Write your answer here.*"))
    return new_notebook(cells=cells, metadata=METADATA)


def write_assignments(folder: Path) -> None:
    """Write one numbered notebook for each chapter that the folder has none for."""
    files = {}
    for number, path in enumerate(chapters(), 1):
        name = find_copy(folder, path.stem, r"\d+_")
        if name and b"{solution}" in (folder / name).read_bytes():
            raise PublishError(f"{folder} holds the chapters with solutions; choose another folder")
        notebook = student_notebook(read_page(path), number)
        files[name or f"{number:02}_{path.name}"] = nbformat.writes(notebook).encode()
    write_new(folder, files)


def holds_assignments(folder: Path) -> bool:
    """Say whether any notebook in a folder has an assignment's heading."""
    return any(b": exercises\\n" in path.read_bytes() for path in folder.glob("*.ipynb"))
