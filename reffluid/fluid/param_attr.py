"""`fluid.param_attr`: how a layer's parameter is named, started and trained."""

from dataclasses import dataclass
from typing import Any, Literal

from ..core.errors import ProgramError
from .initializer import Initializer

__all__ = ["ParamAttr"]


@dataclass
class ParamAttr:
    """Layers that are given the same `name` share one parameter."""

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool | None = True

    @staticmethod
    def _to_attr(arg: Any) -> "ParamAttr | Literal[False]":
        """Expand a name, an initializer, or True or None for defaults. False is no parameter."""
        if isinstance(arg, ParamAttr) or arg is False:
            return arg
        if arg is None or arg is True or isinstance(arg, str):
            return ParamAttr(name=arg if isinstance(arg, str) else None)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        raise ProgramError(
            f"a {type(arg).__name__} does not describe a parameter.",
            fix="pass a fluid.ParamAttr, a name, or an initializer.",
        )
