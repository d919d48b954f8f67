"""Loads the C library, and with it OpenMP."""

import os
import threading
from typing import NoReturn

from ..compiler import interrupts

_SPIN_VARIABLE = "GOMP_SPINCOUNT"

# By default libgomp's idle threads spin for milliseconds, which starves a thread of ours that has
# to share their core. It reads this setting once, as it is loaded.
_was_unset = os.environ.keys().isdisjoint([_SPIN_VARIABLE, "OMP_WAIT_POLICY"])
if _was_unset:
    os.environ[_SPIN_VARIABLE] = "10000"
try:
    from ._library import ffi, lib
finally:
    if _was_unset:
        del os.environ[_SPIN_VARIABLE]

__all__ = ["ffi", "lib", "raise_interrupt"]

_raised = threading.local()


@ffi.def_extern(error=1, onerror=lambda kind, error, traceback: setattr(_raised, "error", error))
def rf_is_interrupted() -> int:
    """Merely being called lets Python run its signal handlers, which may raise."""
    interrupts.deliver()
    return 0


def raise_interrupt() -> NoReturn:
    raise vars(_raised).pop("error")
