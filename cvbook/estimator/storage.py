"""Save an estimator in one ``.npz`` file, and load it again without pickle.

Version 1 of the format
-----------------------

``numpy.load`` opens the file. Its entry ``header`` is a string of JSON::

    {"format": "cvbook.estimator", "version": 1, "class": "ComplexMLPRegressor",
     "params": {name: value, ...}, "fitted": {name: value, ...}}

``params`` holds the constructor's arguments, and ``fitted`` what training found. A value is
null, a boolean, a finite number, a string, a list of values, or one of these objects:

=====================================  ====================================================
``{"array": "fitted.weights_"}``       the archive's entry of that name
``{"number": "inf"}``                  infinity or NaN, as Python writes it
``{"complex": [1.0, 2.0]}``            a complex number
``{"tuple": [...]}``                   a tuple of values
``{"strings": [...]}``                 an object array of strings, such as column names
``{"type": "complex"}``                the type ``complex`` or ``float``
``{"setting": "EKF", "with": {...}}``  an activation, method or network, and its arguments
=====================================  ====================================================

A setting is looked up among cvbook's public names, so a file cannot choose other code to run.
Later releases will read version 1. A change that this release would misread raises the version.
"""

import dataclasses
import json
import math
import os
import shutil
import uuid
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, Self
from zipfile import ZipFile

import numpy as np
from sklearn.utils.validation import check_is_fitted

import cvbook
from cvbook.checks import Array
from cvbook.optimize.method import Method

FORMAT = "cvbook.estimator"
VERSION = 1

SETTINGS = {
    name: kind
    for name, kind in vars(cvbook).items()
    if isinstance(kind, type)
    and issubclass(kind, (cvbook.Activation, Method, cvbook.MLP))
    and dataclasses.is_dataclass(kind)
}

FilePath = str | os.PathLike[str]


class Storable:
    """Gives a scikit-learn estimator ``model.save(path)`` and ``Class.load(path)``.

    The class lists its fitted attributes in ``_stored``. Any that a model lacks, such as
    ``feature_names_in_``, the loaded model lacks too.
    """

    _stored: ClassVar[tuple[str, ...]] = ()

    def save(self: Any, path: FilePath) -> None:
        """Write the fitted model to exactly this path. If that fails, an older file survives."""
        check_is_fitted(self)
        groups = {
            "params": self.get_params(deep=False),
            "fitted": {name: getattr(self, name) for name in self._stored if hasattr(self, name)},
        }
        header: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "class": type(self).__name__,
        }
        arrays: dict[str, Array] = {}
        for group, values in groups.items():
            header[group] = {
                name: _encode(value, f"{group}.{name}", arrays) for name, value in values.items()
            }
        _write(Path(path), {"header": np.array(json.dumps(header)), **arrays})

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a model that :meth:`save` wrote. A file that cannot be used raises ValueError."""
        return read(path, cls)

    def _check_loaded(self) -> None:
        """Raise ValueError if the fitted attributes that a file gave do not belong together."""


def read(path: FilePath, *classes: type[Storable]) -> Any:
    """Return the model in a file, which must be of one of these classes."""
    header, arrays = _open(Path(path))
    kind = next((kind for kind in classes if kind.__name__ == header.get("class")), None)
    if kind is None:
        wanted = " or ".join(kind.__name__ for kind in classes)
        raise ValueError(f"{path} holds a model of class {header.get('class')}, not {wanted}")
    try:
        model = kind(**{name: _decode(value, arrays) for name, value in header["params"].items()})
        for name, value in header["fitted"].items():
            if name not in kind._stored:
                raise KeyError(name)
            setattr(model, name, _decode(value, arrays))
        check_is_fitted(model)
        model._check_loaded()
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or needs a newer cvbook: {error!r}") from error
    return model


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Return the JSON form of a value. Its arrays are added to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, complex):
        return {"complex": _encode([value.real, value.imag], name, arrays)}
    if isinstance(value, list | tuple | range):
        items = [_encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.ndarray) and all(isinstance(item, str) for item in value):
        return {"strings": value.tolist()}
    if value is float or value is complex:
        return {"type": value.__name__}
    if type(value) in SETTINGS.values():
        arguments = {
            field.name: _encode(getattr(value, field.name), f"{name}.{field.name}", arrays)
            for field in dataclasses.fields(value)
            if field.init
        }
        return {"setting": type(value).__name__, "with": arguments}
    raise TypeError(
        f"cannot save {name.partition('.')[2]}={value!r}: a file holds only numbers, strings, "
        "arrays, and cvbook's own activations and methods"
    )


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"array": name}:
            return arrays[name]
        case {"number": text}:
            return float(text)
        case {"complex": parts}:
            return complex(*_decode(parts, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"strings": items}:
            return np.array(items, dtype=object)
        case {"type": name}:
            return {"float": float, "complex": complex}[name]
        case {"setting": name, "with": arguments}:
            return SETTINGS[name](**{key: _decode(v, arrays) for key, v in arguments.items()})
        case dict():
            raise ValueError(f"unknown value {value}")
    return value


def _write(path: Path, entries: dict[str, Any]) -> None:
    """Fill a new file beside the path, and only then give it the path's name."""
    path = path.resolve()  # write through a link, not over it
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: its folder does not exist")
    if path.exists() and not path.is_file():
        raise OSError(f"cannot save {path}: it is a folder or a device, not a file")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez(file, **entries)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and the arrays of a file whose format and version we can read."""
    content = BytesIO(path.read_bytes())
    try:
        # Reading each entry to its end makes ZipFile verify the checksum.
        with ZipFile(content) as archive:
            arrays = {
                name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
            }
        header = json.loads(arrays.pop("header").item())
        ours, version = header["format"] == FORMAT, int(header["version"])
    except Exception as error:  # a broken archive can raise almost anything
        raise ValueError(f"{path} is damaged, or is not a model saved by cvbook") from error
    if not ours or version < 1:
        raise ValueError(f"{path} is not a model saved by cvbook")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, but cvbook {cvbook.__version__} reads up to "
            f"version {VERSION}; install a newer cvbook"
        )
    return header, arrays
