"""`fluid.data_feeder`: turn lists of samples into feeds, and check the arguments of layers."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core import lod as lods
from ..core.conversion import as_array, converted, naming, numbers_in
from ..core.errors import (
    DTypeError,
    FeedError,
    LoDError,
    ProgramError,
    ReffluidError,
    ReffluidWarning,
)
from ..core.program import Program
from ..core.scope import Tensor
from ..core.source import user_site
from ..core.types import as_dtype
from ..core.values import Array, LoDTensor
from ..core.variable import Variable
from ..readers.decorators import batch
from .framework import default_main_program, places_like

__all__ = ["DataFeeder"]

Feed = dict[str, Tensor]

_warned: dict[Any, Any] = {}


class DataFeeder:
    """Stacks samples. Each sample has one item for each variable of `feed_list`, in that order.

    An item takes its variable's dtype. For a variable with `lod_level` n, it is n nested
    sequences of rows. Items with another rank than declared are reshaped, so an image may be flat
    and a label a bare number.
    """

    def __init__(
        self, feed_list: Sequence[Variable | str], place: Any, program: Program | None = None
    ) -> None:
        top = (program or default_main_program()).global_block()
        self._variables = [top.var(item) if isinstance(item, str) else item for item in feed_list]
        if not all(isinstance(variable, Variable) for variable in self._variables):
            raise ProgramError(
                "feed_list holds something that is neither a Variable nor a name.",
                fix="pass a flat list of the inputs, in the order of a sample's items.",
            )
        self.feed_names = [variable.name for variable in self._variables]
        self.place = place

    def feed(self, iterable: Iterable[Any]) -> Feed:
        """The feed for one batch of samples."""
        samples = [self._items(sample, "sample") for sample in iterable]
        return {
            variable.name: Tensor(_stack(variable, [sample[position] for sample in samples]))
            for position, variable in enumerate(self._variables)
        }

    def feed_parallel(
        self, iterable: Sequence[Iterable[Any]], num_places: int | None = None
    ) -> Iterator[Feed]:
        """One feed for each device, from one batch for each."""
        devices = self._devices(num_places)
        if len(iterable) != devices:
            raise FeedError(
                f"there are {len(iterable)} batches for {devices} devices.",
                fix="give one batch for each device, or set num_places.",
            )
        return map(self.feed, iterable)

    def decorate_reader(
        self,
        reader: Callable[[], Iterable[Any]],
        multi_devices: bool,
        num_places: int | None = None,
        drop_last: bool = True,
    ) -> Callable[[], Iterator[Any]]:
        """A reader of feeds, or with `multi_devices` of lists that have a feed for each device."""

        def feeds() -> Iterator[Any]:
            each = map(self.feed, reader())
            return in_groups(each, self._devices(num_places), drop_last) if multi_devices else each

        return feeds

    def _devices(self, num_places: int | None) -> int:
        return len(places_like(self.place)) if num_places is None else int(num_places)

    def _items(self, group: Any, what: str) -> Sequence[Any]:
        """The items of a sample or a batch, which must be as many as the variables."""
        items = list(group) if isinstance(group, Iterable) else None
        if items is None or len(items) != len(self._variables):
            found = f"is a bare {type(group).__name__}" if items is None else f"has {len(items)}"
            raise FeedError(
                f"a {what} needs one item for each of {', '.join(self.feed_names)}, but {found}.",
                fix="yield a tuple, also for one input; and check whether the reader should give "
                "samples, lists of samples (paddle.batch) or whole arrays.",
            )
        return items


def in_groups(feeds: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    return iter(batch(lambda: feeds, size, drop_last)())


def _stack(variable: Variable, items: list[Any]) -> LoDTensor:
    declared = variable.var_type
    lengths = []
    try:
        for _ in range(declared.lod_level):
            sequences = [list(item) for item in items]
            lengths.append([len(sequence) for sequence in sequences])
            items = [row for sequence in sequences for row in sequence]
        with naming(f"the samples for {variable.name}"):
            rows = _as_declared(numbers_in(items), variable)
        if rows.ndim != declared.rank and declared.shape.count(-1) <= 1:
            rows = rows.reshape(declared.shape or -1)
    except ReffluidError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise FeedError(
            f"the samples do not fit {variable.name}, declared at {variable.site} as {declared}: "
            f"{error}",
            fix="check the order of feed_list; items that differ in length need lod_level=1.",
        ) from None
    if lengths and len(rows) != len(items):
        raise LoDError(
            f"the sequences for {variable.name} have {len(items)} elements in all, "
            f"but make {len(rows)} rows of {declared}.",
            fix="give each element of a sequence as one whole row.",
        )
    return LoDTensor(rows, lods.from_lengths(lengths))


def _as_declared(rows: Array, variable: Variable) -> Array:
    """As in Fluid, numbers may come as text, and a float loses its fraction to be an integer."""
    dtype = variable.var_type.dtype
    if rows.dtype.kind in "SU":
        rows = rows.astype(np.float64 if dtype.kind == "f" else np.int64)
    if dtype.kind == "b" and rows.dtype.kind in "iuf":
        return rows != 0
    if rows.dtype.kind == "f" and dtype.kind != "f" and (abs(np.modf(rows)[0]) > 0).any():
        site = user_site()
        message = f"{variable.name} is declared as {dtype}, so its samples lose their fractions."
        warnings.warn_explicit(message, ReffluidWarning, site.file, site.line, registry=_warned)
        rows = np.trunc(rows)
    return as_array(converted(rows, dtype))


def convert_dtype(dtype: Any) -> str:
    """The name of an element type, such as "float32"."""
    return as_dtype(dtype).name


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    if not isinstance(input, expected_type):
        raise DTypeError(
            f"{op_name} needs {expected_type} for {input_name}, not a {type(input).__name__}.",
            fix=extra_message,
        )


def check_dtype(
    input_dtype: Any,
    input_name: str,
    expected_dtype: Sequence[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if (name := convert_dtype(input_dtype)) not in expected_dtype:
        raise DTypeError(
            f"{op_name} needs one of {expected_dtype} for {input_name}, not {name}.",
            fix=extra_message or "convert it with layers.cast.",
        )


def check_variable_and_dtype(
    input: Any,
    input_name: str,
    expected_dtype: Sequence[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    check_type(input, input_name, Variable, op_name, extra_message)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)
