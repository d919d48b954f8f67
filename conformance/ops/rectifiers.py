"""The relatives of `relu`, and other activations with a threshold or a gate."""

from typing import Any

from reffluid import DTypeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .activation import integers

OPTIONS: dict[str, dict[str, tuple[Any, ...]]] = {
    "leaky_relu": {"alpha": (0.02, 0.0, 1.0, 2.5, -0.5)},
    "relu6": {"threshold": (6.0, 2.0)},
    "brelu": {"t_min": (0.0, -2.0), "t_max": (24.0, 1.0)},
    "thresholded_relu": {"threshold": (1.0, 0.0, -2.0)},
    "hard_shrink": {"threshold": (0.5, 1.0, 0.0)},
    "softshrink": {"alpha": (0.5, 2.0, 0.0)},
    "hard_sigmoid": {"slope": (0.25, 0.2, -0.5), "offset": (0.5, 0.0)},
    "elu": {"alpha": (1.0, 0.3, -1.0)},
    "selu": {"scale": (None, 2.0), "alpha": (None, 0.5)},
    "soft_relu": {"threshold": (40.0, 2.0)},
    "swish": {"beta": (1.0, 2.5, -0.5)},
    "hard_swish": {"threshold": (6.0, 2.0), "scale": (6.0, 1.5), "offset": (3.0, 1.0)},
    "gelu": {"approximate": (False, True)},
    "mish": {"threshold": (20.0, 2.0, -1.0)},
}
"""The thresholds are mostly whole numbers, on which the ties fall."""


@valid(*OPTIONS)
def rectifier(d: Draw, op_type: str) -> Variable:
    options = {name: d.choice(*values) for name, values in OPTIONS[op_type].items()}
    bound = d.choice(4, 8)
    return getattr(L, op_type)(t.tensor(d, low=-bound, high=bound), **options)


invalid(DTypeError, *OPTIONS)(integers)
