"""Run a chapter again and store its outputs, with the explorers' frames."""

import configparser
import os
import re
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat import NotebookNode

from cvbook.publish.sources import tags

SANITIZE = Path(__file__).with_name("sanitize.cfg")
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def execute(
    notebook: NotebookNode, frames: bool = False, allow_errors: bool = False, strict: bool = True
) -> None:
    """Run every cell in a new kernel of this Python, with no progress bars."""
    client = NotebookClient(
        notebook,
        timeout=None,
        kernel_name="python3",
        allow_errors=allow_errors,
        record_timing=False,
        coalesce_streams=True,
        store_widget_state=False,
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
    )
    # With no folders to search, "python3" is the kernel of this Python, not one of the user's.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    switches = {"CVBOOK_PROGRESS": False, "CVBOOK_FRAMES": frames, "CVBOOK_STRICT": strict}
    client.execute(env=os.environ | {name: str(int(on)) for name, on in switches.items()})


def stable_content(notebook: NotebookNode) -> str:
    """Return the notebook as text, less the numbers that vary from run to run."""
    rules = configparser.ConfigParser(interpolation=None)
    rules.read(SANITIZE, encoding="utf-8")
    return re.sub(rules[rules.sections()[0]]["regex"], "", nbformat.writes(notebook))


def refresh(path: Path, force: bool = False) -> bool:
    """Rewrite the notebook if its outputs changed, and say whether they did."""
    notebook = nbformat.read(path, as_version=4)
    before = stable_content(notebook)
    execute(notebook, frames=True)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        # JupyterLab folds by metadata what the site folds by tags.
        cell.metadata = {"tags": sorted(tags(cell))} if tags(cell) else {}
        if tags(cell) & {"hide-input", "solution"}:
            cell.metadata["jupyter"] = {"source_hidden": True}
    changed = force or stable_content(notebook) != before
    if changed:
        nbformat.write(notebook, path)
    return changed
