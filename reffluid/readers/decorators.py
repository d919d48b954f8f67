"""Make readers out of readers."""

import collections
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..core.errors import FeedError
from . import Reader


class ComposeNotAligned(FeedError):
    """The readers given to `compose` have different lengths."""


def _require_positive(what: str, number: Any) -> int:
    if int(number) < 1:
        raise FeedError(f"{what} is {number}.", fix="give an integer of 1 or more.")
    return int(number)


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


def cache(reader: Reader) -> Reader:
    """Read everything now, and serve each pass from memory."""
    samples = list(reader())
    return lambda: iter(samples)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """`func` of one sample from each reader, until the shortest ends."""
    # With `map`, a StopIteration from `func` would pass for the end of the data.
    return lambda: (func(*parts) for parts in zip(*(reader() for reader in readers), strict=False))


def chain(*readers: Reader) -> Reader:
    """The samples of one reader after those of another."""
    return lambda: itertools.chain(*(reader() for reader in readers))


def firstn(reader: Reader, n: int) -> Reader:
    """The first `n` samples; all of them if `n` is negative."""
    return lambda: itertools.islice(reader(), n if n >= 0 else None)


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of `buf_size` samples. `random.seed` makes the order repeatable."""

    def shuffled() -> Iterator[Any]:
        waiting = []
        for sample in reader():
            waiting.append(sample)
            if len(waiting) >= buf_size:
                random.shuffle(waiting)
                yield from waiting
                waiting = []
        random.shuffle(waiting)
        yield from waiting

    return shuffled


def compose(*readers: Reader, **kwargs: bool) -> Reader:
    """One flat tuple from a sample of each reader.

    They must end together, unless `check_alignment=False` lets the shortest decide.

    >>> list(compose(lambda: [(1, 2)], lambda: [3])())
    [(1, 2, 3)]
    """
    ended = object()

    def composed() -> Iterator[tuple[Any, ...]]:
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=ended):
            if any(part is ended for part in parts):
                if kwargs.get("check_alignment", True):
                    raise ComposeNotAligned(
                        "one of the composed readers ended before the others.",
                        fix="make them equally long, or pass check_alignment=False.",
                    )
                return
            yield sum((part if isinstance(part, tuple) else (part,) for part in parts), ())

    return composed


def buffered(reader: Reader, size: int) -> Reader:
    """Read up to `size` samples ahead, in a thread. A size of 0 sets no limit."""
    from .workers import in_thread, unforked

    return lambda: unforked(in_thread(reader, size))


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader:
    """`mapper` of each sample, worked out ahead by `process_num` threads.

    The samples keep their order, whether or not `order` demands it.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    from .workers import unforked

    threads = _require_positive("process_num", process_num)

    def mapped() -> Iterator[Any]:
        pool = ThreadPoolExecutor(threads)
        pending: collections.deque[Future[Any]] = collections.deque()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, threads):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    return lambda: unforked(mapped())


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Reader:
    """Run each reader in a forked process, and give the samples as they arrive.

    Samples are pickled and sent through pipes, whose size limits how far the readers get ahead,
    so `use_pipe` and `queue_size` make no difference.
    """
    from .workers import in_processes, unforked

    if not isinstance(readers, list | tuple) or not readers:
        raise FeedError("multiprocess_reader got no list of readers.", fix="pass [reader, ...].")
    return lambda: unforked(in_processes(readers))
