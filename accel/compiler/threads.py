"""What the runs of several Python threads share."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

import threadpoolctl


class Lock:
    """One that is free in a forked child, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._renew()
        os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.current = threading.RLock()


compiling, _counting = Lock(), Lock()
_runs = 0
_limit: Any = None


@functools.cache
def _blas_pools() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last run to leave restores it."""
    global _runs, _limit
    with _counting.current:
        _limit = _limit if _runs else _blas_pools().limit(limits=1)
        _runs += 1
    try:
        yield
    finally:
        with _counting.current:
            _runs -= 1
            if not _runs:
                _limit.restore_original_limits()
