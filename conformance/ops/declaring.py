"""Say more of a variable than its layer did."""

import numpy as np
import numpy.typing as npt

from reffluid import fluid
from reffluid.core.variable import Variable


def declared_as(x: Variable, *shape: int) -> Variable:
    """The input under a shape that it does not have, so that only a run can tell."""
    x.var_type = x.var_type.but(shape=shape)
    return x


def store(name: str, values: npt.ArrayLike) -> None:
    """Have a persistable that is not trained start from these values."""
    block = fluid.default_startup_program().global_block()
    fluid.initializer.NumpyArrayInitializer(np.asarray(values))(block.var(name), block)
