"""`fluid.reader`: loaders, which turn a Python reader into feeds.

An iterable loader yields the feeds. Any other is a variable of the program, from which
`Executor.run` takes the next batch before the first op runs; backends see only ordinary feeds.

Batches are read when they are needed, in the caller's thread, so `capacity` and
`use_double_buffer` make no difference. `paddle.reader.buffered` reads ahead.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from ..core import unique_name
from ..core.block import Block
from ..core.errors import FeedError, ProgramError, UnsupportedError
from ..core.program import Program
from ..core.remembering import remembered
from ..core.scope import Tensor
from ..core.types import FLOAT32, TypeCode, VarType
from ..core.variable import Variable
from ..readers import Reader
from ._absent import NotProvided
from ._exchange import as_fed
from .data_feeder import DataFeeder, Feed, in_groups
from .framework import default_main_program

__all__ = ["DataLoader", "PyReader"]


class EOFException(Exception):
    """A started reader has no more batches: `reset` it, and `start` it for another pass."""


class GeneratorLoader:
    """What `DataLoader.from_generator` returns."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        drop_last: bool = True,
    ) -> None:
        if not feed_list:
            raise ProgramError("the loader has no inputs to feed.", fix="pass feed_list=[x, y].")
        self._feeder = DataFeeder(feed_list, None)
        self._iterable, self._return_list, self._drop_last = iterable, return_list, drop_last
        self._source: Callable[[], Iterator[Feed]] | None = None
        self._devices = 1
        self._pass: Iterator[Any] | None = None
        if not iterable:
            self._join(default_main_program().global_block())

    def _join(self, block: Block) -> None:
        names = [block.var(name).name for name in self._feeder.feed_names]
        name = unique_name.generate("create_py_reader")
        while name in block.vars:  # a clone may bring one from another unique_name.guard
            name = unique_name.generate("create_py_reader")
        block.add(ReaderVariable(block, name, self, (tuple(names),)))

    @property
    def iterable(self) -> bool:
        return self._iterable

    @property
    def queue(self) -> NoReturn:
        raise NotProvided(
            "a loader has no queue: it reads each batch when that is needed.",
            fix="yield the batches from a function, and pass it to set_batch_generator; "
            "leave out calls that only watch the queue's size.",
        )

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> "GeneratorLoader":
        """Read from `reader`, which yields one sample at a time."""
        _require_callable(reader)
        in_groups((), batch_size, drop_last)  # refuses a bad size now, not at the first batch
        return self.set_sample_list_generator(
            lambda: in_groups(reader(), batch_size, drop_last), places
        )

    def set_sample_list_generator(self, reader: Reader, places: Any = None) -> "GeneratorLoader":
        """Read from `reader`, which yields lists of samples, as `paddle.batch` makes them."""
        return self._read_from(reader, self._feeder.feed, places)

    def set_batch_generator(self, reader: Reader, places: Any = None) -> "GeneratorLoader":
        """Read from `reader`, which yields an array or a LoDTensor for each input."""
        return self._read_from(reader, self._whole_batch, places)

    def _read_from(
        self, reader: Reader, as_feed: Callable[[Any], Feed], places: Any
    ) -> "GeneratorLoader":
        _require_callable(reader)
        self._source = lambda: (as_feed(batch) for batch in reader())
        self._devices = len(places) if isinstance(places, list | tuple) else 1
        return self

    def _whole_batch(self, batch: Any) -> Feed:
        """Arrays are copied, since a reader may fill the same ones for the next device."""
        pairs = zip(self._feeder._variables, self._feeder._items(batch, "batch"), strict=True)
        values = {variable.name: as_fed(variable, item) for variable, item in pairs}
        return {name: Tensor(value.with_data(value.data.copy())) for name, value in values.items()}

    def _new_pass(self) -> Iterator[Feed]:
        if self._source is None:
            raise FeedError(
                "the loader has nothing to read from.",
                fix="give it a reader first, as with set_sample_list_generator.",
            )
        return self._source()

    def __iter__(self) -> "GeneratorLoader":
        """Begin a pass. Each step is a list with one feed for each of the places."""
        if not self._iterable:
            raise ProgramError(
                "this loader was made with iterable=False.",
                fix="call start(), and run without a feed until core.EOFException.",
            )
        self._pass = in_groups(self._new_pass(), self._devices, self._drop_last)
        return self

    __call__ = __iter__

    def __next__(self) -> list[Any]:
        if self._pass is None or not self._iterable:
            raise ProgramError("no pass has begun.", fix="write `for feed in loader():`.")
        feeds = next(self._pass)
        return [list(feed.values()) for feed in feeds] if self._return_list else feeds

    def next(self) -> list[Any]:
        return self.__next__()

    def start(self) -> None:
        """Begin a pass, from which each run of the program takes one batch per device."""
        self._require_not_iterable()
        self._pass = self._new_pass()

    def reset(self) -> None:
        """End the pass, whether or not it is used up."""
        self._require_not_iterable()
        self._pass = None

    def _require_not_iterable(self) -> None:
        if self._iterable:
            raise ProgramError(
                "an iterable loader is neither started nor reset.",
                fix="write `for feed in loader():`, or make it with iterable=False.",
            )

    def _take(self, devices: int) -> list[Feed]:
        if self._pass is None:
            raise FeedError(
                f"the reader of {', '.join(self._feeder.feed_names)} has not been started.",
                fix="call its start() before the first run, and again after each reset().",
            )
        feeds = next(in_groups(self._pass, devices, self._drop_last), None)
        if feeds is None:
            raise EOFException("There is no next data.")
        return feeds


def _require_callable(reader: Any) -> None:
    if not callable(reader):
        raise FeedError(
            f"a reader is a function that returns the data, not a {type(reader).__name__}.",
            fix="pass the generator function itself, without calling it.",
        )


class DataLoader:
    """Makes loaders. Only `from_generator` belongs to static graphs on one machine."""

    def __init__(self, dataset: Any, *arguments: Any, **options: Any) -> None:
        raise UnsupportedError(
            "a DataLoader over an indexed dataset is not provided.",
            fix="yield the samples from a function, and use DataLoader.from_generator.",
        )

    @staticmethod
    def from_generator(
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> GeneratorLoader:
        """A loader for `feed_list`. `drop_last` drops batches too few for one on each device."""
        return GeneratorLoader(
            feed_list, capacity, use_double_buffer, iterable, return_list, drop_last
        )

    @staticmethod
    def from_dataset(dataset: Any, places: Any, drop_last: bool = True) -> NoReturn:
        raise UnsupportedError(
            "DataLoader.from_dataset needs DatasetFactory, which is out of reffluid's scope.",
            fix="yield the samples from a function, and use DataLoader.from_generator.",
        )


class PyReader(GeneratorLoader):
    """The same loader under its earlier names."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        super().__init__(feed_list, capacity, use_double_buffer, iterable, return_list)

    def decorate_sample_generator(
        self, sample_generator: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> None:
        self.set_sample_generator(sample_generator, batch_size, drop_last, places)

    def decorate_sample_list_generator(self, reader: Reader, places: Any = None) -> None:
        self.set_sample_list_generator(reader, places)

    def decorate_batch_generator(self, reader: Reader, places: Any = None) -> None:
        self.set_batch_generator(reader, places)


class ReaderVariable(Variable):
    """A loader's place in a program. Clones of the program share the loader.

    Each entry of `reads` names the variables that get one batch on every run.
    """

    def __init__(
        self,
        block: Block,
        name: str,
        loader: GeneratorLoader,
        reads: tuple[tuple[str, ...], ...] = (),
    ) -> None:
        super().__init__(block, name, VarType(FLOAT32, kind=TypeCode.READER), stop_gradient=True)
        self.loader = loader
        self.reads = reads

    def decorate_paddle_reader(self, reader: Reader, places: Any = None) -> None:
        """Read from `reader`, which yields lists of samples."""
        self.loader.set_sample_list_generator(reader)

    def decorate_tensor_provider(self, reader: Reader, places: Any = None) -> None:
        """Read from `reader`, which yields an array or a LoDTensor for each input."""
        self.loader.set_batch_generator(reader)

    decorate_sample_list_generator = decorate_paddle_reader
    decorate_batch_generator = decorate_tensor_provider

    def start(self) -> None:
        self.loader.start()

    def reset(self) -> None:
        self.loader.reset()


def readers_in(program: Program) -> list[ReaderVariable]:
    return remembered(program, "readers", _find_readers)


def _find_readers(program: Program) -> list[ReaderVariable]:
    return [v for v in program.global_block().vars.values() if isinstance(v, ReaderVariable)]


def read_batches(program: Program, fed: Iterable[str], devices: int) -> list[Feed] | None:
    """The next feeds from the program's readers, one for each device; None if none is read.

    A reader that has not been started is passed over if its variables are fed.
    """
    taken = [
        [dict(zip(names, feed.values(), strict=True)) for feed in reader.loader._take(devices)]
        for reader in readers_in(program)
        for names in reader.reads
        if any(map(program.global_block().has_var, names))  # pruning may have removed them
        and (reader.loader._pass is not None or set(names).isdisjoint(fed))
    ]
    if not taken:
        return None
    by_device = zip(*taken, strict=False)
    return [{name: data for feed in feeds for name, data in feed.items()} for feeds in by_device]
