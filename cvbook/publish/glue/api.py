"""Make the docstrings fit for the API reference."""

from typing import Any

from sphinx.application import Sphinx


def tidy_docstring(app: Sphinx, kind: str, name: str, *rest: Any) -> None:
    """Escape the bars of |z|, which would be a substitution, and drop the attributes' types.

    The reference shows no annotations, but Napoleon adds them to attributes regardless.
    """
    lines = rest[-1]
    lines[:] = [line.replace("|", r"\|") for line in lines if not line.startswith(":vartype ")]


def skip_tuple_fields(app: Sphinx, kind: str, name: str, member: Any, *rest: Any) -> bool | None:
    """A named tuple's class describes its fields. Their own docstrings are Python's."""
    return True if str(member.__doc__).startswith("Alias for field number") else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", tidy_docstring, priority=600)  # after Napoleon
    app.connect("autodoc-skip-member", skip_tuple_fields)
