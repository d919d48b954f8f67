"""Loads the C library, and with it OpenMP."""

import os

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

__all__ = ["ffi", "lib"]
