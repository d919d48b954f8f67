"""A backend that is the real Fluid, in another Python."""

from .backend import Crash, FluidBackend

__all__ = ["Crash", "FluidBackend"]
