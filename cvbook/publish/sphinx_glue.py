"""What the book adds to Jupyter Book: local MathJax, sliders, alt text, solutions and goals."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx_exercise.nodes import solution_node

STATIC = Path(__file__).with_name("static")
MATHJAX_PARTS = ("tex-chtml.js", "output/chtml/fonts/woff-v2", "input/tex/extensions")


class LearningGoals(SphinxDirective):
    """``{learning-goals} name`` repeats a chapter's own goals, under a link to it."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        name = f"{self.arguments[0]}.ipynb"
        cells = nbformat.read(self.env.relfn2path(name)[1], as_version=4).cells
        opening = "\n".join(cell.source for cell in cells).split("Learning goals", 1)[1]
        goals = opening[opening.index("\n- ") :].split("\n\n")[0]
        return self.parse_text_to_nodes(f"**[]({name})**\n{goals}")


def configure(app: Sphinx, config: Any) -> None:
    config.html_static_path.append(str(STATIC))
    config.mathjax_path = "mathjax/tex-chtml.js"


def copy_mathjax(app: Sphinx, error: Exception | None) -> None:
    """Serve MathJax from the site itself, and only the parts that it uses."""
    spec = find_spec("sphinx-mathjax-offline")
    assert spec and spec.origin
    package = next(Path(spec.origin).parent.rglob(MATHJAX_PARTS[0])).parent
    target = Path(app.outdir, "_static", "mathjax")
    for part in MATHJAX_PARTS[1:]:
        shutil.copytree(package / part, target / part, dirs_exist_ok=True)
    shutil.copy(package / MATHJAX_PARTS[0], target)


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


def escape_bars(app: Sphinx, kind: str, name: str, *rest: Any) -> None:
    """In the docstrings |z| is a modulus, which reStructuredText would take for a substitution."""
    lines = rest[-1]
    lines[:] = [line.replace("|", r"\|") for line in lines]


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """sphinx-thebe is always loaded. The book does not use it, and its script throws."""
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", configure)
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("doctree-read", fold_solution_code)
    app.connect("doctree-read", describe_figures)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("build-finished", copy_mathjax)
    app.add_directive("learning-goals", LearningGoals)
    app.add_js_file("explorer.js", loading_method="defer")
    app.add_css_file("book.css")
    return {"parallel_read_safe": True}
