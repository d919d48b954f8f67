"""Variables: the names in a program."""

import sys
from typing import TYPE_CHECKING, Any

from .source import Site, is_library, user_site
from .types import Shape, TypeCode, VarType, as_code

if TYPE_CHECKING:
    from .block import Block
    from .operator import Operator

GRAD_SUFFIX = "@GRAD"


class Variable:
    """A name in a block, with the type that its values are expected to have.

    `reffluid.fluid` gives it Python's operators, which add ops to the program.
    """

    def __init__(
        self,
        block: "Block",
        name: str,
        var_type: VarType,
        *,
        persistable: bool = False,
        stop_gradient: bool = False,
        is_data: bool = False,
        need_check_feed: bool = False,
    ) -> None:
        self.block = block
        self.name = name
        self.var_type = var_type
        self._stop_gradient = stop_gradient
        self.stop_gradient_site: Site | None = None  # where the user last set it, if anywhere
        self.is_data = is_data
        self.is_loss = False  # whether append_backward was given it
        self.need_check_feed = need_check_feed
        self.site = user_site()
        self.op: Operator | None = None  # the last op added that writes it
        self._persistable = persistable

    @property
    def shape(self) -> Shape:
        return self.var_type.shape

    @property
    def dtype(self) -> TypeCode:
        return as_code(self.var_type.dtype)

    @property
    def lod_level(self) -> int:
        return self.var_type.lod_level

    @property
    def type(self) -> TypeCode:
        return self.var_type.kind

    @property
    def grad_name(self) -> str:
        return self.name + GRAD_SUFFIX

    @property
    def stop_gradient(self) -> bool:
        """Whether the variable counts as a constant, for the `backward` ops added later."""
        return self._stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop_gradient: bool) -> None:
        self._stop_gradient = stop_gradient
        if not is_library(sys._getframe(1)):
            self.stop_gradient_site = user_site()

    @property
    def persistable(self) -> bool:
        """Whether the value lives in the scope, from run to run."""
        return self._persistable

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        self._persistable = persistable
        self.block.program.version += 1

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return f"{self.name}: {self.var_type}"

    def __repr__(self) -> str:
        return self.to_string()

    if TYPE_CHECKING:

        def astype(self, dtype: Any) -> "Variable": ...
        def __getitem__(self, key: Any) -> "Variable": ...
        def __neg__(self) -> "Variable": ...
        def __add__(self, other: "Variable | float") -> "Variable": ...
        def __radd__(self, other: float) -> "Variable": ...
        def __sub__(self, other: "Variable | float") -> "Variable": ...
        def __rsub__(self, other: float) -> "Variable": ...
        def __mul__(self, other: "Variable | float") -> "Variable": ...
        def __rmul__(self, other: float) -> "Variable": ...
        def __truediv__(self, other: "Variable | float") -> "Variable": ...
        def __rtruediv__(self, other: float) -> "Variable": ...
        def __floordiv__(self, other: "Variable | float") -> "Variable": ...
        def __mod__(self, other: "Variable | float") -> "Variable": ...
        def __pow__(self, other: "Variable | float") -> "Variable": ...
        def __rpow__(self, other: float) -> "Variable": ...
        def __lt__(self, other: "Variable | float") -> "Variable": ...
        def __le__(self, other: "Variable | float") -> "Variable": ...
        def __gt__(self, other: "Variable | float") -> "Variable": ...
        def __ge__(self, other: "Variable | float") -> "Variable": ...


class Parameter(Variable):
    """A persistable variable that optimizers train."""

    def __init__(
        self,
        block: "Block",
        name: str,
        var_type: VarType,
        *,
        trainable: bool = True,
        optimize_attr: dict[str, Any] | None = None,
        regularizer: Any = None,
        do_model_average: bool | None = None,
    ) -> None:
        super().__init__(block, name, var_type, persistable=True)
        self.trainable = trainable
        self.optimize_attr = optimize_attr or {"learning_rate": 1.0}
        self.regularizer = regularizer
        self.do_model_average = do_model_average
        self.gradient_clip_attr: Any = None
