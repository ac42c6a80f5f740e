"""Where the book's files are, in a checkout or in an installed package."""

import re
import tempfile
from functools import cache
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from cvbook.publish import PublishError

PACKAGE = Path(__file__).parent.parent


def book_root() -> Path:
    """Return the folder that holds ``_toc.yml``."""
    return PACKAGE / "book" if (PACKAGE / "book").is_dir() else PACKAGE.parent


def book_files(root: Path) -> dict[str, Path]:
    """Return every source of the book, by its path from the root."""
    files = [root / "_config.yml", root / "_toc.yml", root / "index.md"]
    files += sorted((root / "chapters").glob("[!.]*.*"))
    return {file.relative_to(root).as_posix(): file for file in files}


@cache
def parts() -> dict[str, list[str]]:
    """Return each part's pages in reading order, as paths with no suffix."""
    toc = yaml.safe_load((book_root() / "_toc.yml").read_text(encoding="utf-8"))
    return {part["caption"]: [page["file"] for page in part["chapters"]] for part in toc["parts"]}


def pages() -> list[Path]:
    """Return the file of each chapter and appendix, in reading order."""
    paths = [book_root() / f"{page}.ipynb" for names in parts().values() for page in names]
    return [path if path.exists() else path.with_suffix(".md") for path in paths]


def notebooks() -> list[Path]:
    """Return the book's notebooks in reading order."""
    return [path for path in pages() if path.suffix == ".ipynb"]


def chapters() -> list[Path]:
    """Return the numbered chapters, which are all the parts but the last."""
    return [book_root() / f"{page}.ipynb" for names in [*parts().values()][:-1] for page in names]


def read_page(path: Path) -> NotebookNode:
    """Return a page as a notebook. A Markdown page is one cell."""
    if path.suffix == ".md":
        return new_notebook(cells=[new_markdown_cell(path.read_text(encoding="utf-8"))])
    return nbformat.read(path, as_version=4)


def heading(path: Path) -> str:
    return str(read_page(path).cells[0].source.splitlines()[0].removeprefix("# "))


def tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def find_copy(folder: Path, page: str, prefix: str) -> str | None:
    """Return the name of a reader's file for this page. Editions number them differently."""
    names = sorted(path.name for path in folder.glob(f"*{page}.*"))
    return next((n for n in names if re.fullmatch(rf"{prefix}{page}\.(ipynb|md)", n)), None)


def writable_folder(folder: Path) -> None:
    """Create a folder, and fail before any work is done if it cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PublishError(f"cannot write in {folder}: {error.strerror}") from error


def title() -> str:
    return str(yaml.safe_load((book_root() / "_config.yml").read_text(encoding="utf-8"))["title"])


def write_new(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files that are not there yet. A reader may have edited the others."""
    writable_folder(folder)
    new = [name for name in files if not (folder / name).exists()]
    for name in new:
        (folder / name).write_bytes(files[name])
    kept = f"; kept the {len(files) - len(new)} already there" if len(new) < len(files) else ""
    print(f"Wrote {len(new)} files in {folder}{kept}.", flush=True)
