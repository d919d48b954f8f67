"""The primitives: all that a graph can say.

Every value is a matrix with a fixed width, whose number of rows may differ from run to run. An
index is an int64 column, where -1 stands for no row. Each docstring lists the node's inputs.
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

from .host import Dim, Host


@dataclass(frozen=True)
class Primitive:
    can_fail: ClassVar[bool] = False
    """Whether it may stop the run, which is then replayed on the reference."""

    @property
    def name(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()


# Values that are there before the plan starts.


@dataclass(frozen=True)
class Input(Primitive):
    """One of the region's inputs."""

    index: int


@dataclass(frozen=True)
class Seed(Primitive):
    """The gradient of one of the region's outputs, as the tape hands it over."""

    index: int


@dataclass(frozen=True)
class Constant(Primitive):
    """One number."""

    value: float


@dataclass(frozen=True)
class Table(Primitive):
    """An array that the host makes. The other fields say what is known of it as an index."""

    array: Host
    inverse: Host | None = None
    """It lists no row twice, and this table undoes it."""
    offsets: Host | None = None
    """It gives the sequence of each row, for sequences with these offsets."""
    covers: bool = False
    """It lists every row and has no -1, so row-wise work may as well be done before it."""
    lag: int = 0
    """It links each row of a scan to its previous step (1) or to its next one (-1)."""


LEAVES = (Input, Seed, Constant, Table)


# Other ways to look at a value. They cost nothing where the layout allows.


@dataclass(frozen=True)
class Columns(Primitive):
    """(x): its columns from `start`."""

    start: int


@dataclass(frozen=True)
class Reshape(Primitive):
    """(x): the same elements, row-major, under the node's rows and width."""


@dataclass(frozen=True, eq=False)
class After(Primitive):
    """(x, *others): x, for work that must wait for the others."""

    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True)
class Concat(Primitive):
    """(*parts): side by side. Each part is computed straight into its columns."""


@dataclass(frozen=True)
class Gather(Primitive):
    """(x, index): the listed rows. No row gives zeros, or -1 if x is itself an index."""


@dataclass(frozen=True)
class Carry(Gather):
    """(x, index): a Gather from another step, which may close a cycle.

    A scan is no more than this. The nodes on a cycle are computed step by step, and everything
    else is computed once, over the rows of all steps.
    """


# General loops, as `loops.py` makes them.


@dataclass(frozen=True)
class Control(Primitive):
    loop: Any


class Turn(Control):
    """(*what the loop waits for): has no value. Whatever depends on it is in the loop."""


class Phi(Control):
    """(next, first, turn): `first` in the first turn, and then the turn before's `next`."""


class Done(Control):
    """(turn, condition, *checks): the loop has ended, and saved its turns for any reverse.

    The condition is a Phi, which is tested before each turn. A reverse loop has none.
    """

    can_fail = True


class Exit(Control):
    """(phi, done): what the Phi would be in one more turn."""


# Computation.


@dataclass(frozen=True)
class Map(Primitive):
    """(*operands): a function for each element. One row, or one column, repeats.

    Where the result is a float, the function is one of `maps.py`. Otherwise it is copy, add, sub,
    mul, max, min, div or mod (towards zero, and a divisor of 0 fails the run), or a comparison, of
    floats too: less_than, less_equal, equal or not_equal.
    """

    function: str


@dataclass(frozen=True)
class ExactFold(Primitive):
    """(x): one column. Each of its rows folds `group` rows of integers, beginning with `start`."""

    function: str
    start: int
    group: Dim


@dataclass(frozen=True)
class Convert(Primitive):
    """(x): as the node's dtype."""


@dataclass(frozen=True)
class MatMul(Primitive):
    """(a, b, *addends): a @ b plus the addends. At most one of a and b is transposed."""

    transpose_a: bool = False
    transpose_b: bool = False
    packed: bool = False
    """b is the result of Pack."""


@dataclass(frozen=True)
class Pack(Primitive):
    """(b): laid out as the runtime's matrix product likes it, with up to PACK_WIDTH of padding."""

    transposed: bool


PACK_WIDTH = 64


@dataclass(frozen=True)
class RowSum(Primitive):
    """(x): one column, with the sum of each row."""


@dataclass(frozen=True)
class ColumnSum(Primitive):
    """(x): one row, with the sum of each column."""


@dataclass(frozen=True)
class Softmax(Primitive):
    """(x): over each row, with the reference's clip."""


@dataclass(frozen=True)
class SoftmaxGrad(Primitive):
    """(probabilities, their gradient): the gradient of the logits."""


@dataclass(frozen=True)
class PickedSoftmaxGrad(Primitive):
    """(probabilities, column, index): SoftmaxGrad of Place(column, index), in one pass."""


@dataclass(frozen=True)
class Pick(Primitive):
    """(x, index): one column, with the listed element of each row, or 1 where none is listed."""


@dataclass(frozen=True)
class Place(Primitive):
    """(column, index): zeros, but for the listed element of each row."""


@dataclass(frozen=True)
class ScatterAdd(Primitive):
    """(x, index, [onto]): `onto`, or zeros, with each row of x added to the row listed for it."""


@dataclass(frozen=True)
class SegmentSum(Primitive):
    """(x, offsets): one row for each sequence, with its sum."""


@dataclass(frozen=True)
class SegmentMax(Primitive):
    """(x, offsets): one row for each sequence, with its maxima, or zeros if it is empty."""


@dataclass(frozen=True)
class SegmentMaxGrad(Primitive):
    """(x, maxima, their gradient, offsets): zeros, but for the earliest maximum of each column."""


@dataclass(frozen=True)
class CheckIndex(Primitive):
    """(ids): as an index, with -1 for `ignored`. The others must be below `limit`."""

    can_fail: ClassVar = True

    limit: Dim
    ignored: int | None = None


@dataclass(frozen=True)
class Require(Primitive):
    """(column): has no value. The run fails unless every element is true."""

    can_fail: ClassVar = True


# Markers, which are gone before a graph is scheduled.


@dataclass(frozen=True)
class Same(Primitive):
    """(x): x."""


@dataclass(frozen=True)
class Stop(Primitive):
    """(x): x, but no gradient passes."""


@dataclass(frozen=True, eq=False)
class Tap(Primitive):
    """(x): x, kept apart from all equal values so that its own gradient can be asked for."""

    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True)
class Objective(Primitive):
    """(*targets, *seeds): what all the gradients of a graph are of. It has no value."""


@dataclass(frozen=True)
class Gradient(Primitive):
    """(source, objective): the gradient of an Input or a Tap. Only `source` varies."""


class Reached(Gradient):
    """(source, objective): whether any gradient has come to the source in this run."""
