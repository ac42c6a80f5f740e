"""What the book adds to Jupyter Book. Each job is a module of ``glue``."""

from sphinx.application import Sphinx

from cvbook.publish.glue import api, assets, cells, goals, numbers, search


def setup(app: Sphinx) -> dict[str, bool]:
    for job in (api, assets, cells, goals, numbers, search):
        job.setup(app)
    return {"parallel_read_safe": True}
