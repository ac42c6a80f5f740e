"""Models for your own data, in the style of scikit-learn."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "cvbook.estimator needs scikit-learn, which comes with the `estimator` extra: "
        'in the cvbook folder, run pip install ".[estimator]"'
    ) from error

from cvbook.estimator.storage import FilePath, Storable, read

__all__ = ["load"]


def load(path: FilePath) -> Storable:
    """Read a model that ``model.save(path)`` wrote, whichever its class."""
    return read(path, *Storable.__subclasses__())
