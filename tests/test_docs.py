"""The examples in the manual run as written."""

import re
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from cvbook import wirtinger

ROOT = Path(__file__).parent.parent
FRAMEWORKS = "## JAX and PyTorch"


def run_examples(text):
    examples, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {"__name__": __name__}
    assert any("assert" in example for example in examples)
    exec("\n".join(examples), names)
    return names


@pytest.mark.parametrize("name", ["README.md", "chapters/library.md", "chapters/extending.md"])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples((ROOT / name).read_text("utf-8").partition(FRAMEWORKS)[0])


@pytest.mark.long
def test_the_frameworks_examples_run_and_keep_our_conventions():
    pytest.importorskip("jax"), pytest.importorskip("torch")
    names = run_examples((ROOT / "chapters/extending.md").read_text("utf-8"))
    x, y = names["z"][:, None], names["measured"]
    for model in (names["InJax"](), names["InTorch"]()):
        w = model.init()
        gradient = wirtinger.gradient(lambda w, model=model: model.loss(w, x, y), w)
        pair = wirtinger.derivatives(lambda w, model=model: model.predict(w, x), w)
        assert_allclose(model.gradient(w, x, y), gradient, 1e-6)
        assert_allclose(model.jacobian(w, x), pair, 1e-6, 1e-8)
