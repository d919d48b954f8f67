"""`paddle.batch`."""

import itertools
from collections.abc import Iterator
from typing import Any

from .reader import Reader, _require_positive

__all__ = ["batch"]


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Lists of `batch_size` samples. The last may be shorter, unless `drop_last` drops it.

    >>> list(batch(lambda: range(5), 2)())
    [[0, 1], [2, 3], [4]]
    """
    size = _require_positive("batch_size", batch_size)

    def batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, size)):
            if len(group) == size or not drop_last:
                yield group

    return batches
