"""The surroundings of a run: its progress bar, its workers, its memory and its BLAS threads."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cvbook.checks import Array, check_count

PATIENCE_SECONDS = 2.0

# Until it has freed one block this large, glibc hands smaller ones back to the system at once, and
# every iteration pays to have them zeroed again. See M_MMAP_THRESHOLD in mallopt(3).
np.empty(30_000_000, np.uint8)


class Progress:
    """A bar that appears only if the work lasts. ``CVBOOK_PROGRESS=0`` turns it off."""

    def __init__(self, total: int, unit: str, enabled: bool) -> None:
        self.total, self.unit = total, unit
        self.enabled = enabled and os.environ.get("CVBOOK_PROGRESS") != "0"
        self.due = time.monotonic() + PATIENCE_SECONDS
        self.bar: Any = None

    def show(self, done: int, loss: Array) -> None:
        if not self.enabled or time.monotonic() < self.due:
            return
        if self.bar is None:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.total, initial=done, unit=self.unit, leave=False)
        self.bar.set_postfix_str(f"loss {loss.min():.2e}", refresh=False)
        self.bar.update(done - self.bar.n)
        self.due = time.monotonic() + 0.2

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def warn_interrupted() -> None:
    warnings.warn(
        "training was interrupted; the result holds the best weights so far", stacklevel=5
    )


def in_parallel(work: Callable[[Any], Any], items: list[Any], n_jobs: int | None) -> Iterable[Any]:
    """Map ``work`` over the items with joblib. Results come one by one if its backend can."""
    from joblib.parallel import Parallel, delayed, get_active_backend

    if n_jobs is not None:
        check_count(n_jobs, "n_jobs", -sys.maxsize)
    form = "generator" if get_active_backend()[0].supports_return_generator else "list"
    return Parallel(n_jobs, return_as=form, max_nbytes=None)(map(delayed(work), items))


_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_releases = 0  # how often any thread has given BLAS its threads back


@contextmanager
def one_blas_thread() -> Iterator[Callable[[], None]]:
    """Hold BLAS to one thread, since NumPy's pool and SciPy's would compete for the cores.

    Some libraries keep a limit for each thread, and some one for the process. In both cases it
    is right for a run to undo only what it changed itself. A shared limit can then end with
    another thread's run, so a long run renews it by calling the function that this yields.
    """
    global _releases
    limits, seen = ExitStack(), -1

    def renew() -> None:
        nonlocal seen
        if seen != _releases:
            with _lock:
                seen, blas = _releases, _controller().select(user_api="blas")
                busy = [pool.filepath for pool in blas.lib_controllers if pool.num_threads != 1]
                if busy:
                    limits.enter_context(blas.select(filepath=busy).limit(limits=1))

    try:
        renew()
        yield renew
    finally:
        with _lock:
            limits.close()
            _releases += 1
