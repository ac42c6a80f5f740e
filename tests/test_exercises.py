import numpy as np
import pytest

from cvbook.exercises import WrongAnswer, check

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
