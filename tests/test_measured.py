import hashlib
import io
import json
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from common import normal

from cvbook import measured
from cvbook.measured import DataUnavailable, load_amplifier, nmse, segmented_nmse


class Pip:
    """Stands in for pip, and delivers a tiny wheel with the real one's layout."""

    def __init__(self):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            spec = {"input_signal_fs": 8e8, "bw_main_ch": 2e8, "nperseg": 2}
            wheel.writestr("datasets/DPA_200MHz/spec.json", json.dumps(spec))
            for k, split in enumerate(["train", "val", "test"]):
                wheel.writestr(f"datasets/DPA_200MHz/{split}_input.csv", f"I,Q\n{k},1\n2,-3\n")
                wheel.writestr(f"datasets/DPA_200MHz/{split}_output.csv", f"I,Q\n4,{k}\n0.5,6\n")
        self.wheel, self.commands, self.complaint = buffer.getvalue(), [], ""

    def __call__(self, command, **options):
        self.commands.append(command)
        Path(command[-1], measured.WHEEL).write_bytes(self.wheel)
        if isinstance(self.complaint, BaseException):
            raise self.complaint
        return subprocess.CompletedProcess(command, int(bool(self.complaint)), "", self.complaint)


@pytest.fixture
def pip(monkeypatch, tmp_path):
    pip = Pip()
    monkeypatch.setenv("CVBOOK_CACHE", str(tmp_path))
    monkeypatch.setattr(measured, "SHA256", hashlib.sha256(pip.wheel).hexdigest())
    monkeypatch.setattr(measured.subprocess, "run", pip)
    return pip


def test_the_wheel_alone_is_fetched_once(pip, tmp_path):
    load_amplifier("DPA_200MHz")
    data = load_amplifier("DPA_200MHz")
    (command,) = pip.commands
    assert {"download", "--no-deps", "--only-binary=:all:"} <= set(command)
    assert [path.name for path in tmp_path.iterdir()] == [measured.WHEEL]
    assert (data.sample_rate, data.bandwidth, data.segment) == (8e8, 2e8, 2)
    for k, (x, y) in enumerate([data.train, data.validation, data.test]):
        assert x.tolist() == [k + 1j, 2 - 3j] and y.tolist() == [4 + k * 1j, 0.5 + 6j]


def test_a_damaged_copy_is_replaced(pip, tmp_path):
    (tmp_path / measured.WHEEL).write_bytes(pip.wheel[:100])
    load_amplifier("DPA_200MHz")
    assert (tmp_path / measured.WHEEL).read_bytes() == pip.wheel


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"complaint": "Retrying\nERROR: No matching distribution"}, "No matching distribution"),
        ({"complaint": subprocess.TimeoutExpired("pip", 600)}, "timed out"),
        ({"wheel": b"another file"}, "sha256"),
    ],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(pip, tmp_path, change, reason):
    vars(pip).update(change)
    with pytest.raises(DataUnavailable, match=f"(?s){reason}.*pip download.*CVBOOK_CACHE"):
        load_amplifier("DPA_200MHz")
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_made_is_explained(pip, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CVBOOK_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(DataUnavailable, match="CVBOOK_CACHE"):
        load_amplifier("DPA_200MHz")


def test_an_unknown_name_downloads_nothing(pip):
    with pytest.raises(ValueError, match="APA_200MHz"):
        load_amplifier("dpa")
    assert not pip.commands


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_nmse_of_a_tenth_is_minus_twenty(unit):
    y = unit * normal(0, 50)
    assert nmse(y * (1 + 0.1j), y) == pytest.approx(-20)
    assert nmse(0 * y[:, None], y) == pytest.approx(0)
    assert nmse(y, y) == -np.inf


def test_segments_are_averaged_in_decibels():
    x = np.array([1.1, 1.1, 1.001, 1.001, 1.01])  # −20, −60 and, filled up with a zero, −40
    assert segmented_nmse(lambda x: x, x, np.ones(5), 2) == pytest.approx(-40)


def test_each_segment_starts_with_an_empty_memory():
    def echo(x):
        return 1.01 * np.convolve(x, [1, 1])[: len(x)]

    x, y = np.ones(8), np.full(8, 2)
    first_is_halved = 10 * np.log10((0.99**2 + 3 * 0.02**2) / 16)
    assert segmented_nmse(echo, x, y, 4) == pytest.approx(first_is_halved)
    assert segmented_nmse(echo, x, y, 4, edge=1) == pytest.approx(-40)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2, 3]), "2 samples but y has 3"),
        (([1, np.nan], [1, 2]), "prediction contains NaN"),
        (([1, 2], [0, 0]), "y is zero"),
        (([1, 2], [1, 2], 1), "leaves nothing"),
        ((np.ones((5, 2)), np.ones((5, 2))), "join I and Q"),
    ],
)
def test_nmse_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        nmse(*arguments)


def test_the_memory_polynomial_gives_its_published_figure():
    def terms(x):
        padded = np.pad(x, (19, 0))
        taps = [padded[19 - q : 19 - q + len(x)] for q in range(20)]
        return np.column_stack([tap * abs(tap) ** k for tap in taps for k in range(5)])

    data = load_amplifier("DPA_200MHz")
    rows = np.vstack([terms(x) for x in data.train.x.reshape(-1, data.segment)])
    c = np.linalg.lstsq(rows, data.train.y)[0]
    assert round(segmented_nmse(lambda x: terms(x) @ c, *data.test, data.segment), 2) == -34.91
