"""What an op's strategy draws from. Every choice goes through Hypothesis, so a failure shrinks."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
from hypothesis import strategies as st

from reffluid import fluid
from reffluid.core import lod as lods
from reffluid.core.values import Array, LoDTensor
from reffluid.core.variable import Variable

Item = TypeVar("Item")
Lengths = Sequence[Sequence[int]]
"""A LoD as one list of lengths per level."""

SMALL = (1, 2, 3, 4)
EDGES = (1, 2, 3, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 31, 32, 33, 47, 49, 63, 64, 65)
"""Around the widths of vectors, register tiles and panels."""
LARGE = (100, 127, 129, 255, 256, 257, 300, 513)
"""Around cache blocks, and enough work for several threads."""


@functools.cache
def _integers(low: int, high: int) -> st.SearchStrategy[int]:
    return st.integers(low, high)


class Choices:
    """Plain choices. Shrinking prefers the first option, and the lowest number."""

    def __init__(self, draw: Callable[[st.SearchStrategy[int]], int]) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + self._draw(_integers(0, high - low))

    def choice(self, *options: Item) -> Item:
        return options[self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.choice(False, True)

    def generator(self) -> np.random.Generator:
        """For arrays, which would be slow to draw an element at a time."""
        return np.random.default_rng(self.integer(0, 255))


class Draw(Choices):
    """Draws attributes and sizes, and declares inputs, remembering what to feed them.

    An example has one `scale` for its sizes, and one `flavour` for its floats: "smooth", "ties" (a
    few exact values, zero among them) or "special" (some NaN, infinite or huge).
    """

    def __init__(
        self, draw: Callable[[st.SearchStrategy[int]], int], dtype: str, smooth: bool
    ) -> None:
        super().__init__(draw)
        self.dtype = dtype
        self.scale = self.choice("small", "edges", "edges", "small", "edges" if smooth else "large")
        self.flavour = "smooth" if smooth else self.choice("smooth", "ties", "smooth", "special")
        self.rng = self.generator()
        self.feeds: dict[str, LoDTensor] = {}

    def small(self) -> int:
        return self.choice(*SMALL)

    def size(self) -> int:
        """A size at the example's scale. Use it for two or three axes of an op, at most."""
        return self.choice(*{"small": SMALL, "edges": EDGES, "large": LARGE}[self.scale])

    def rows(self, least: int = 0) -> int:
        """The size of a batch, which is sometimes as small as it may be."""
        return least if self.integer(0, 9) == 5 else max(least, self.size())

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        """No size is 0. The first and the last follow the scale, and those between are small."""
        rank = self.integer(least_rank, most_rank)
        return [self.size() if axis in (0, rank - 1) else self.small() for axis in range(rank)]

    def lengths(self, levels: int = 1, least: int = 0, sequences: int | None = None) -> Lengths:
        """A ragged batch, often with equal lengths. It has empty sequences unless `least` is 1."""
        most, longest = {"small": (3, 3), "edges": (9, 9), "large": (40, 30)}[self.scale]
        count, lengths = self.integer(1, most) if sequences is None else sequences, []
        for level in range(levels):
            top = max(least, longest if level == levels - 1 else 3)
            if self.scale == "small":
                options = sorted(range(least, top + 1), key=lambda n: n == 0)  # shrinks to 1
                lengths.append([self.choice(*options) for _ in range(count)])
            else:
                lengths.append(self.rng.integers(least, top + 1, count).tolist())
            count = sum(lengths[-1])
        return lengths

    def values(self, shape: Sequence[int], low: float = -2, high: float = 2) -> Array:
        """Floats of the example's dtype and flavour."""
        data = self.rng.uniform(low, high, shape)
        if self.flavour == "ties":
            data = low + np.round((data - low) / (high - low) * 8) * (high - low) / 8
        if self.flavour == "special" and data.size:
            odd = [np.nan, np.inf, -np.inf, 0.0, 100.0, -100.0]
            data.flat[self.rng.integers(0, data.size, 3)] = self.rng.choice(odd, 3)
        return data.astype(self.dtype)

    def floats(
        self,
        *shape: int,
        lengths: Lengths = (),
        low: float = -2,
        high: float = 2,
        grad: bool = True,
    ) -> Variable:
        """An input of floats. With `lengths`, `shape` is that of one row."""
        return self.given(
            self.values(_whole(shape, lengths), low, high), lengths=lengths, grad=grad
        )

    def ints(
        self, limit: int, *shape: int, lengths: Lengths = (), low: int = 0, dtype: str = "int64"
    ) -> Variable:
        """An input of integers from `low` to below `limit`."""
        return self.given(self.rng.integers(low, limit, _whole(shape, lengths)), dtype, lengths)

    def tensor(self, least_rank: int = 1, low: float = -2, high: float = 2) -> Variable:
        """Floats of any shape, without LoD or with one or two levels, and possibly without rows."""
        levels, shape = self.choice(0, 1, 0, 2), self.shape(least_rank)
        if levels:
            return self.floats(*shape[1:], lengths=self.lengths(levels), low=low, high=high)
        return self.floats(self.rows(), *shape[1:], low=low, high=high)

    def like(self, x: Variable, low: float = -2, high: float = 2, grad: bool = True) -> Variable:
        """Other floats with the shape and LoD of an input."""
        value = self.feeds[x.name]
        data = self.values(value.shape, low, high)
        return self.given(data, lengths=lods.to_lengths(value.lod), grad=grad)

    def given(
        self,
        values: npt.ArrayLike,
        dtype: str | None = None,
        lengths: Lengths = (),
        grad: bool = True,
    ) -> Variable:
        """An input with exactly these values. Axis 0 is declared as -1 in half of the examples."""
        data, name = np.array(values, dtype or self.dtype), f"input{len(self.feeds)}"
        is_open = bool(lengths) or 0 in data.shape[:1] or (data.ndim > 0 and self._opens_batch)
        shape = [-1, *data.shape[1:]] if is_open else list(data.shape)
        variable = fluid.layers.data(name, shape, False, data.dtype.name, len(lengths))
        variable.stop_gradient = not (grad and data.dtype.kind == "f")
        self.feeds[name] = LoDTensor(data, lods.from_lengths(lengths))
        return variable

    @functools.cached_property
    def _opens_batch(self) -> bool:
        return self.flag()

    def fixed(self, x: Variable) -> Variable:
        """The input, declared with all its sizes, as a weight is."""
        x.var_type = x.var_type.but(shape=self.feeds[x.name].shape)
        return x

    def op(
        self, type: str, inputs: Mapping[str, Any], outputs: str = "Out", **attrs: Any
    ) -> list[Variable]:
        """Add an op that no layer makes. It gives one new variable for each slot in `outputs`."""
        block = fluid.default_main_program().current_block()
        made = {slot: block.create_var(dtype=self.dtype) for slot in outputs.split()}
        block.append_op(type, inputs, made, attrs)
        return list(made.values())


def _whole(shape: Sequence[int], lengths: Lengths) -> list[int]:
    return [sum(lengths[-1]), *shape] if lengths else list(shape)
