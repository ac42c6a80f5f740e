"""Every check, tried with the solution, other right answers, wrong ones and nonsense."""

import re
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from cvbook.publish.refresh import execute
from cvbook.publish.sources import notebooks

ATTEMPTS = Path(__file__).parent.parent / "attempts"
NONSENSE = ["np.ones((7, 5))", "'text'", "np.nan"]


def computer_exercises(cells):
    """Yield the source of each exercise's starter, solution and check."""
    found = {}
    for cell in cells:
        for tag in cell.metadata.get("tags", []) if cell.cell_type == "code" else []:
            found[tag] = cell.source
            if tag == "check":
                yield found.pop("starter"), found.pop("solution"), cell.source


@pytest.mark.parametrize(
    "path", [path for path in notebooks() if path.stem != "refresher"], ids=lambda path: path.stem
)
def test_each_check_tells_the_truth(path):
    cells = nbformat.read(path, as_version=4).cells
    attempts = tomllib.loads((ATTEMPTS / f"{path.stem}.toml").read_text(encoding="utf-8"))
    trials = [(c.source, []) for c in cells if "setup" in c.metadata.get("tags", [])]
    # Each trial starts from what the setup left, so none can lean on another's solution.
    trials.append(("_start = dict(globals())", []))
    reset = "for _name in [n for n in globals() if n[0] != '_']: del globals()[_name]\n"
    reset += "globals().update({n: v for n, v in _start.items() if n[0] != '_'})"
    for starter, solution, check in computer_exercises(cells):
        name = re.fullmatch(rf'grade\("{path.stem}\.(\w+)"(?:, (?:\w+=)?\w+)+\)', check).group(1)
        tried = attempts.pop(name)
        assert tried["right"] and len(tried["wrong"]) >= 2
        nonsense = [starter.replace("...", value) for value in NONSENSE]
        for answer in ["", *tried["wrong"], *nonsense]:
            trials += [(reset, []), (starter, []), (answer, None if answer in nonsense else [])]
            trials.append((check, ["WrongAnswer"]))
        for answer in [solution, *tried["right"]]:
            trials += [(reset, []), (starter, []), (answer, []), (check, [])]
    assert not attempts

    notebook = new_notebook(cells=[new_code_cell(source) for source, _ in trials])
    execute(notebook, allow_errors=True)
    for number, (cell, (_, expected)) in enumerate(zip(notebook.cells, trials, strict=True)):
        errors = [output for output in cell.outputs if "ename" in output]
        story = f"{trials[number - 1][0]}\n{cell.source}\n{[error.evalue for error in errors]}"
        assert expected in (None, [error.ename for error in errors]), story
