"""The reference executor: a block interpreter, its control ops, and the tape behind gradients."""

from . import backward, control_flow, py_func, random_crop  # noqa: F401  (they register ops)
from .interpreter import Interpreter, ReferenceBackend

__all__ = ["Interpreter", "ReferenceBackend"]
