"""`paddle.batch`."""

from ..readers.decorators import batch

__all__ = ["batch"]
