"""`fluid.param_attr`: how a layer's parameter is named, started and trained."""

from dataclasses import dataclass
from typing import Any, Literal

from ..core.errors import ProgramError, UnsupportedError
from .initializer import Initializer
from .regularizer import WeightDecayRegularizer

__all__ = ["ParamAttr", "WeightNormParamAttr"]


@dataclass(eq=False)
class ParamAttr:
    """Layers that are given the same `name` share one parameter.

    `learning_rate` multiplies the optimizer's, and `regularizer` replaces the optimizer's.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool | None = True

    @staticmethod
    def _to_attr(arg: Any) -> "ParamAttr | Literal[False]":
        """Expand a name, initializer or regularizer. True and None are defaults; False is none."""
        if isinstance(arg, ParamAttr) or arg is False:
            return arg
        if arg is None or arg is True or isinstance(arg, str):
            return ParamAttr(name=arg if isinstance(arg, str) else None)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        if isinstance(arg, WeightDecayRegularizer):
            return ParamAttr(regularizer=arg)
        raise ProgramError(
            f"a {type(arg).__name__} does not describe a parameter.",
            fix="pass a fluid.ParamAttr, a name, an initializer or a regularizer.",
        )


class WeightNormParamAttr(ParamAttr):
    """Not provided: a weight that is trained as a direction and a length."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
    ) -> None:
        raise UnsupportedError(
            "WeightNormParamAttr is not provided.",
            fix="make g and v with layers.create_parameter, and use l2_normalize(v, axis) * g.",
        )
