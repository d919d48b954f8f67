"""Say more of a variable than its layer did."""

import numpy as np
import numpy.typing as npt

from reffluid import fluid
from reffluid.core.variable import Variable

from ..draw import Draw


def declared_as(x: Variable, *shape: int) -> Variable:
    """The input under a shape that it does not have, so that only a run can tell."""
    x.var_type = x.var_type.but(shape=shape)
    return x


def store(name: str, values: npt.ArrayLike) -> None:
    """Have a persistable that is not trained start from these values."""
    _start(name, fluid.initializer.NumpyArrayInitializer(np.asarray(values)))


def store_random(d: Draw, name: str, low: float, high: float) -> None:
    """Much cheaper than `store` for a large tensor, since the program lists no elements."""
    _start(name, fluid.initializer.Uniform(low, high, seed=int(d.rng.integers(1, 2**30))))


def _start(name: str, initializer: fluid.initializer.Initializer) -> None:
    block = fluid.default_startup_program().global_block()
    initializer(block.var(name), block)
