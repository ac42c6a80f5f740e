"""Run JupyterLab on a folder, on this computer alone."""

import os
from pathlib import Path
from typing import Any

WIDGET = "application/vnd.jupyter.widget-view+json"


def keep_stills(model: dict[str, Any], **_: Any) -> None:
    """Before a notebook is saved, drop each explorer's widget, which dies with its kernel."""
    cells = model["content"]["cells"] if model["type"] == "notebook" else []
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        if "image/png" in output.get("data", {}):
            output["data"].pop(WIDGET, None)


def serve(folder: Path, first: str | None, port: int, no_browser: bool) -> None:
    """Open on the file named ``first``, or else on the list of files."""
    from jupyterlab.labapp import main as jupyterlab

    options = ["--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", "--allow-root"]
    options.append(f"--ContentsManager.pre_save_hook={__name__}.keep_stills")
    options += [f"--LabApp.default_url=/lab/tree/{first}"] if first else []
    os.chdir(folder)
    jupyterlab([*options, "--no-browser"] if no_browser else options)
