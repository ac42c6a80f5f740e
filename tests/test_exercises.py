import numpy as np
import pytest

from cvbook.exercises import WrongAnswer, check, grade
from cvbook.exercises.grading import isolated

RIGHT = np.array([1 + 2j, 3 - 1j])


@pytest.mark.parametrize(
    ("answer", "hint"),
    [
        (..., "no answer"),
        (None, "no answer"),
        ("text", "numbers"),
        ([1], "shape"),
        ([np.nan, 1], "NaN"),
        (-RIGHT, "sign"),
        (RIGHT.conj(), "conjugate"),
        (RIGHT.real, "imaginary"),
        (RIGHT / 2, "half"),
        (RIGHT + 1, "bias"),
        (RIGHT + 0.25, "off by up to 0.25"),
    ],
)
def test_a_check_says_what_is_wrong(answer, hint):
    with pytest.raises(WrongAnswer, match=hint):
        check(answer, RIGHT, mistakes={"the bias": RIGHT + 1})


def test_a_right_answer_passes(capsys):
    check(list(RIGHT + 1e-9), RIGHT)
    assert capsys.readouterr().out == "Correct.\n"


def test_a_reader_gets_one_line_and_the_notebook_goes_on(capsys, monkeypatch):
    monkeypatch.setenv("CVBOOK_STRICT", "0")
    grade("first_network.square", 0.25)
    grade("first_network.forward", lambda w, x: w[99])
    sign, crash = capsys.readouterr().out.splitlines()
    assert sign == "Not yet: the sign is wrong" and crash.startswith("Not yet: trying the answer")


def test_an_answer_cannot_change_what_it_is_compared_with():
    def spoil(w):
        w.sort()
        return w

    w = np.array([2, 1])
    assert isolated(spoil)(w).tolist() == [1, 2] and w.tolist() == [2, 1]
