"""Rules for the whole test run, the notebooks included."""

import os
from functools import partialmethod
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import pytest
from jupyter_client import KernelManager
from nbval.plugin import IPyNbCell

os.environ["CVBOOK_PROGRESS"] = "0"
os.environ["CVBOOK_FRAMES"] = "0"
os.environ["CVBOOK_STRICT"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each worker's kernels keep to one core

MOVE_CONTROLS = (Path(__file__).parent / "tests" / "live_widgets.py").read_text(encoding="utf-8")


def pytest_configure(config):
    """Give this process's kernels their own Unix sockets and IPython profile.

    Jupyter picks TCP ports before a kernel binds them, so two kernels that start together can be
    given the same port, and one of them dies. Windows has no such sockets, and keeps TCP.
    """
    folder = TemporaryDirectory(prefix="cvbook-")
    config.add_cleanup(folder.cleanup)
    os.environ["IPYTHONDIR"] = folder.name
    if os.name != "nt":
        KernelManager.__init__ = partialmethod(
            KernelManager.__init__, transport="ipc", ip=f"{folder.name}/kernel"
        )
    # nbval discards a kernel's stderr, the only record of why it failed to start.
    start = KernelManager.start_kernel
    KernelManager.start_kernel = lambda self, stderr=None, **options: start(self, **options)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """After a notebook's last cell, move every control of its widgets in the same kernel."""
    for notebook, last in {i.parent: i for i in items if isinstance(i, IPyNbCell)}.items():
        count = sum(str(c.get("outputs")).count('class="cv-explorer"') for c in notebook.nb.cells)
        cell = nbformat.v4.new_code_cell(f"{MOVE_CONTROLS}\nmove_every_control({count})")
        options = {"check": True, "check_exception": False, "skip": False}
        extra = IPyNbCell.from_parent(
            notebook, name="widgets", cell_num=last.cell_num + 1, cell=cell, options=options
        )
        items.insert(items.index(last) + 1, extra)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report
