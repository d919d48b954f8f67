"""`fluid.param_attr`: how a layer's parameter is named, started and trained."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from ..core.errors import ProgramError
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

    def _but(self, **changes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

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
    """A weight that is trained as a direction, `NAME_v`, and a length, `NAME_g`.

    Each slice along `dim` has a length of its own; with None, the whole weight has one.
    The initializer fills the direction, and the length starts as its norm.
    """

    params_with_weight_norm: ClassVar[list[Any]] = []
    """Every weight that has been made so, in any program: the Variable that g and v give."""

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
        super().__init__(name, initializer, learning_rate, regularizer, trainable, do_model_average)
        self.dim = dim
