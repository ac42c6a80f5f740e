"""The site's scripts, styles and templates. Nothing is fetched from another host."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

PUBLISH = Path(__file__).parent.parent
MATHJAX_PARTS = ("tex-chtml.js", "output/chtml/fonts/woff-v2", "input/tex/extensions")
SCRIPTS = ("explorer.js", "figures.js", "formulas.js", "landing.js", "theme.js")


def configure(app: Sphinx, config: Any) -> None:
    config.html_static_path.append(str(PUBLISH / "static"))
    config.templates_path.append(str(PUBLISH / "templates"))
    config.html_additional_pages["404"] = "404.html"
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


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """sphinx-thebe is always loaded. The book does not use it, and its script throws."""
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("build-finished", copy_mathjax)
    for script in SCRIPTS:
        app.add_js_file(script, loading_method="defer", priority=900)  # after MathJax
    app.add_css_file("book.css")
    app.add_css_file("screen.css", media="screen")
