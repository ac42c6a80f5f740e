"""The library on machines that are set up otherwise than the developers'."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import requires
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

import cvbook as cv
from cvbook.optimize import runtime


def test_no_folder_for_compiled_code(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(cv.__file__).parent, tmp_path / "cvbook", ignore=ignore)
    # A file where a folder is wanted stops every user, even an administrator.
    for folder in (package, package / "kernels"):
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__" / "home")
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    code = "import cvbook as cv; print(cv.__file__, cv.Sigmoid()(0.0))"
    env = os.environ | dict.fromkeys(names, nowhere)
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=env, text=True
    )
    assert tmp_path.name in printed and printed.split()[-1] == "0.5"


class Pool:
    """Stands in for a BLAS of four threads, whose limit is kept in ``scope``."""

    user_api, prefix, filepath = "blas", "pool", "pool"

    def __init__(self, scope):
        self.scope = scope

    @property
    def num_threads(self):
        return getattr(self.scope, "limit", 4)

    def set_num_threads(self, limit):
        self.scope.limit = limit

    def info(self, **options):
        return {"user_api": "blas", "filepath": "pool", "num_threads": self.num_threads}


@pytest.mark.parametrize("scope", [threading.local, SimpleNamespace], ids=["thread", "process"])
def test_overlapping_runs_leave_the_blas_limits_as_they_were(scope, monkeypatch):
    pool, controller = Pool(scope()), ThreadpoolController()
    controller.lib_controllers = [pool]
    monkeypatch.setattr(runtime, "_controller", lambda: controller)
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))
    during = []

    def run(began, wait_for):
        def callback(state):
            during.append(pool.num_threads)
            began.set()
            assert wait_for.wait(60)

        cv.minimize(lambda x: x**4, 1.0, callback=callback, max_iter=3)

    def second():
        assert first_began.wait(60)
        run(second_began, first_ended)
        return pool.num_threads

    with ThreadPoolExecutor() as threads:
        other = threads.submit(second)
        run(first_began, second_began)
        first_ended.set()
        assert other.result() == 4
    assert pool.num_threads == 4 and set(during) == {1}


def test_what_fetches_the_measurements_needs_no_extra():
    always = [line for line in requires("cvbook") if "extra" not in line]
    assert all(any(line.startswith(name) for line in always) for name in ("pip", "platformdirs"))
