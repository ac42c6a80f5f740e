"""The copies that `cvbook lab` and `cvbook assignments` write."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup

from cvbook.publish import cli
from cvbook.publish.assignments import write_assignments
from cvbook.publish.reader import CONTENTS, write_copy
from cvbook.publish.references import targets
from cvbook.publish.sources import chapters, read_page, tags


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    book, assignments = (tmp_path_factory.mktemp(name) for name in ("book", "assignments"))
    write_copy(book)
    write_assignments(assignments)
    return book, assignments


def prose(path):
    return "\n".join(c.source for c in read_page(path).cells if c.cell_type == "markdown")


def test_every_reference_is_resolved_and_every_link_leads_to_a_file(copies):
    for path in (path for folder in copies for path in folder.glob("*.ipynb")):
        nbformat.validate(read_page(path))
        assert not re.search(r"\{(cite|eq|prf:ref|bibliography|learning-goals|eval)\b", prose(path))
        for name in re.findall(r"\]\(([\w/]+\.(?:ipynb|md))", prose(path)):
            assert (path.parent / name).exists(), (path.name, name)
    assert "[Armijo (1966)](J_bibliography.ipynb)" in prose(copies[0] / "06_line_search.ipynb")


def test_equations_and_theorems_have_the_sites_numbers(built):
    soups = {
        path.stem: BeautifulSoup(
            (built / "chapters" / f"{path.stem}.html").read_bytes(), "html.parser"
        )
        for path in chapters()
    }
    for label, (page, name) in targets().items():
        if label:
            place = soups[page].find(id=f"equation-{label}") or soups[page].find(id=label)
            assert place.select_one(".eqno, .caption-number").get_text().strip(" #") == name


@pytest.mark.parametrize("path", chapters(), ids=lambda path: path.stem)
def test_a_solution_is_text_in_the_book_and_absent_from_the_assignment(path, copies):
    book, assignment = (next(folder.glob(f"??_{path.name}")) for folder in copies)
    solutions = [c for c in read_page(path).cells if "solution" in tags(c) and "outputs" in c]
    assert solutions and all(cell.source in prose(book) for cell in solutions)
    assert "{solution}" not in prose(assignment)
    for cell in read_page(book).cells + read_page(assignment).cells:
        if cell.cell_type == "code":
            assert "solution" not in tags(cell) and not ("check" in tags(cell) and cell.outputs)


def test_an_earlier_copy_is_neither_touched_nor_doubled(tmp_path):
    mine = ["bfgs.ipynb", "31_wirtinger.ipynb", "notation.md"]
    for name in mine:
        (tmp_path / name).write_text("my edits")
    write_copy(tmp_path)
    for name, pattern in zip(mine, ["*bfgs.*", "*wirtinger.*", "*notation.*"], strict=True):
        assert [path.read_text() for path in tmp_path.glob(pattern)] == ["my edits"]
        assert f"]({name})" in prose(tmp_path / CONTENTS)
    assert len(list(tmp_path.glob("*wirtinger_rules.*"))) == 1


def test_assignments_open_with_no_solutions_beside_them(tmp_path, monkeypatch):
    monkeypatch.setattr("cvbook.publish.lab.serve", lambda *_: None)
    assert cli.main(["lab", str(tmp_path), "--assignments", "--port", "0"]) == 0
    handed_out, *others = sorted(tmp_path.iterdir())
    assert len(others) == len(chapters()) - 1
    for path in others:
        path.unlink()
    assert cli.main(["lab", str(tmp_path), "--port", "0"]) == 0
    assert list(tmp_path.iterdir()) == [handed_out]


def test_assignments_are_not_lost_among_the_chapters(copies, capsys):
    assert cli.main(["assignments", str(copies[0])]) == 1
    assert "choose another folder" in capsys.readouterr().err
