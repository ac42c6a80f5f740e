"""The surroundings of a run: its progress bar and its BLAS threads."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from cvbook.checks import Array

PATIENCE_SECONDS = 2.0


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


_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_runs = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, since NumPy's pool and SciPy's would compete for the cores.

    The setting is global, so overlapping runs share it.
    """
    global _runs
    with _lock:
        if _runs == 0:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _runs += 1
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            if _runs == 0:
                _limit.close()
