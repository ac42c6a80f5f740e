import json

import matplotlib as mpl
import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from cvbook.figures import Slider, claim, domain_colour, explore, table

HOSTILE = '<script>"&'


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    for module in ("explorer", "output"):
        monkeypatch.setattr(
            f"cvbook.figures.{module}.display", lambda data, **_: outputs.append(data)
        )
    return outputs


@pytest.mark.parametrize(("frames", "draws"), [("0", 1), ("1", 7)])
def test_only_a_refresh_pays_for_the_frames(frames, draws, shown, monkeypatch):
    monkeypatch.setenv("CVBOOK_FRAMES", frames)
    calls = []

    def draw(a, b):
        calls.append((a, b))
        return Figure(figsize=(1, 1))

    explore(draw, HOSTILE, HOSTILE, a=Slider(HOSTILE, [1, 2], start=1.8), b=Slider("b", "xyz"))
    assert calls == [(2, "x"), *[(a, b) for a in (1, 2) for b in "xyz"]][:draws]
    player = BeautifulSoup(shown[0]["text/html"], "html.parser")
    assert json.loads(player.div["data-controls"])[0]["label"] == player.img["alt"] == HOSTILE


def test_table_entries_stay_text(shown):
    table([HOSTILE], [[HOSTILE]], HOSTILE)
    assert all("<script>" not in output["text/html"] for output in shown)


def test_domain_colouring_puts_the_upper_half_plane_on_top():
    ax = Figure().subplots()
    domain_colour(ax, lambda z: 1j * np.sign(z.imag), (-1, 1, -1, 1))
    (image,) = ax.images
    expected = 0.75 * (0.2 + 0.8 * np.array(mpl.colormaps["twilight_shifted"](0.75)[:3]))
    assert image.origin == "lower"
    np.testing.assert_allclose(image.get_array()[-1, 0], expected)


def test_only_stored_frames_have_a_limit(shown, monkeypatch):
    arguments = (lambda a: Figure(figsize=(1, 1)), "caption", "alt")
    explore(*arguments, a=Slider("a", range(1000)))
    assert len(shown) == 2
    monkeypatch.setenv("CVBOOK_FRAMES", "1")
    with pytest.raises(ValueError, match="the limit is 64"):
        explore(*arguments, a=Slider("a", range(1000)))


def test_a_false_claim_fails_the_tests_but_not_a_reader(capsys, monkeypatch):
    claim([True, True], "both hold")
    with pytest.raises(AssertionError, match="both hold"):
        claim([True, False], "both hold")
    monkeypatch.setenv("CVBOOK_STRICT", "0")
    claim(False, "this one holds")
    (note,) = capsys.readouterr().out.splitlines()
    assert "with your settings" in note and "this one holds" in note
