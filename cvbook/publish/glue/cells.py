"""Notebook cells on the page: solutions hold their code, and figures have alt text."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx_exercise.nodes import solution_node


def fold_solution_code(app: Sphinx, doctree: nodes.document) -> None:
    """Move a solution's code and its check inside the solution that they follow."""
    folded = {"tag_solution", "tag_check"}
    for solution in list(doctree.findall(solution_node)):
        siblings = solution.parent.children
        position = siblings.index(solution) + 1
        while position < len(siblings) and folded & set(siblings[position].get("classes", [])):
            solution[-1].append(siblings.pop(position))


def describe_figures(app: Sphinx, doctree: nodes.document) -> None:
    """Use each figure's plain-text form as its alt text."""
    for output in doctree.findall(nodes.container):
        forms = {
            form.get("mime_type"): form for form in output if isinstance(form, nodes.container)
        }
        if {"image/png", "text/plain"} <= forms.keys():
            for image in forms["image/png"].findall(nodes.image):
                image["alt"] = forms["text/plain"].astext()


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", fold_solution_code)
    app.connect("doctree-read", describe_figures)
