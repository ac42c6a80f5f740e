"""Make a student's notebook from a chapter, by the tags on its cells."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cvbook.publish.refresh import METADATA
from cvbook.publish.sources import notebooks, write_new

STUDENT_TAGS = {"setup", "exercise", "starter", "check"}
INSTRUCTIONS = (
    "Run the first cells once. In a computer exercise, replace each `...` with your own code, "
    "then run the cell below it: it says what is wrong, or prints `Correct.`"
)


def tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def student_notebook(chapter: NotebookNode, wanted: set[str] = STUDENT_TAGS) -> NotebookNode:
    """Keep the cells with the wanted tags, less their outputs, and leave room for pen answers."""
    heading = chapter.cells[0].source.splitlines()[0]
    cells = [new_markdown_cell(f"{heading}: exercises\n\n{INSTRUCTIONS}")]
    for cell, following in zip(chapter.cells, [*chapter.cells[1:], None], strict=True):
        if tags(cell) & wanted:
            new_cell = new_code_cell if cell.cell_type == "code" else new_markdown_cell
            cells.append(new_cell(cell.source, metadata={"tags": sorted(tags(cell) & wanted)}))
        if "exercise" in tags(cell) and following and "starter" not in tags(following):
            cells.append(new_markdown_cell("*Write your answer here.*"))
    return new_notebook(cells=cells, metadata=METADATA)


def write_assignments(folder: Path) -> None:
    """Write one numbered notebook for each chapter that has exercises."""
    chapters = {path.name: nbformat.read(path, as_version=4) for path in notebooks()}
    names = [name for name in chapters if any("exercise" in tags(c) for c in chapters[name].cells)]
    files = {
        f"{number:02}_{name}": nbformat.writes(student_notebook(chapters[name])).encode()
        for number, name in enumerate(names, 1)
    }
    write_new(folder, files)
