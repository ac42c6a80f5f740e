"""The API reference names what the library has, as the library spells it."""

import re
from importlib import import_module

import nbformat
import pytest
from bs4 import BeautifulSoup

from cvbook.estimator import AmplifierModel, ComplexMLPRegressor
from cvbook.publish.sources import notebooks

PACKAGES = ["cvbook", "cvbook.estimator", "cvbook.exercises", "cvbook.figures"]
MODULES = ["cvbook.datasets", "cvbook.measured", "cvbook.weight_space", "cvbook.wirtinger"]


@pytest.fixture(scope="module")
def reference(built):
    return BeautifulSoup((built / "chapters/api.html").read_bytes(), "html.parser").article


def test_every_public_name_is_there(reference):
    names = {f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__}
    for path in notebooks():
        code = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
        for module, imported in re.findall(r"^from (\S+) import (\([^)]*|.*)", code, re.MULTILINE):
            if module in PACKAGES + MODULES:
                names |= {f"{module}.{name}" for name in re.findall(r"\w+", imported)}
    assert names - set(MODULES) - {tag["id"] for tag in reference.select("dt[id]")} == set()


@pytest.mark.parametrize("model", [AmplifierModel, ComplexMLPRegressor])
def test_fitted_attributes_keep_their_underscore(model, reference):
    fitted = set(re.findall(r"^ +(\w+_):", model.__doc__, re.MULTILINE))
    entry = reference.find(id=f"cvbook.estimator.{model.__name__}").parent
    assert fitted
    assert fitted <= {name.text for name in entry.select("strong")}


def test_python_adds_no_words_of_its_own(reference):
    assert not re.findall(r"Alias for field|[(\[]Any\b", reference.text)
