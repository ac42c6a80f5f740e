"""A directive that repeats a chapter's learning goals on another page."""

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective


class LearningGoals(SphinxDirective):
    """``{learning-goals} name`` repeats a chapter's own goals, under a link to it."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        name = f"{self.arguments[0]}.ipynb"
        cells = nbformat.read(self.env.relfn2path(name)[1], as_version=4).cells
        opening = "\n".join(cell.source for cell in cells).split("Learning goals", 1)[1]
        goals = opening[opening.index("\n- ") :].split("\n\n")[0]
        return self.parse_text_to_nodes(f"**[]({name})**\n{goals}")


def setup(app: Sphinx) -> None:
    app.add_directive("learning-goals", LearningGoals)
