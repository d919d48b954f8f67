"""`fluid.clip`: limits on gradients. An optimizer clips first, and then regularizes."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from ..core import dataflow
from ..core.block import Block
from ..core.cloning import TRAINING_ROLES
from ..core.errors import ProgramError
from ..core.operator import Operator, OpRole
from ..core.program import Program
from ..core.types import FLOAT32, FLOAT64, TypeCode
from ..core.variable import Parameter, Variable
from . import layers
from ._builder import Builder
from ._training import converted, is_number
from .framework import default_main_program

__all__ = [
    "ErrorClipByValue",
    "GradientClipByGlobalNorm",
    "GradientClipByNorm",
    "GradientClipByValue",
    "set_gradient_clip",
]

Pairs = list[tuple[Variable, Any]]
Chooser = Callable[[Variable], bool] | None


class GradientClipBase:
    """Maps (parameter, gradient) pairs to new ones. `need_clip(parameter)` can exempt some."""

    def __init__(self, need_clip: Chooser = None) -> None:
        if need_clip is not None and not callable(need_clip):
            raise ProgramError(
                f"need_clip is {need_clip!r}.",
                fix="pass a function that takes a parameter and returns whether to clip it.",
            )
        self._need_clip_func = need_clip

    def __call__(self, params_grads: Iterable[tuple[Variable, Any]]) -> Pairs:
        pairs = list(params_grads)
        if any(getattr(param, "gradient_clip_attr", None) for param, _ in pairs):
            warnings.warn("grad_clip replaces what set_gradient_clip has set.", stacklevel=2)
        return _clip_each(pairs, [self] * len(pairs))

    def _group(self) -> Hashable:
        """Gradients whose clips have equal groups go to `_clipped` together."""
        return self

    def _clipped(self, grads: Sequence[Variable]) -> list[Variable]:
        raise NotImplementedError


class GradientClipByValue(GradientClipBase):
    """Keeps each element between `min` and `max`. `min` is -max by default."""

    def __init__(self, max: float, min: float | None = None, need_clip: Chooser = None) -> None:
        super().__init__(need_clip)
        self.min, self.max = _bounds(min, max)

    def _clipped(self, grads: Sequence[Variable]) -> list[Variable]:
        return [layers.clip(grad, self.min, self.max) for grad in grads]


class GradientClipByNorm(GradientClipBase):
    """Scales down each gradient whose Euclidean norm is above `clip_norm`, to that norm."""

    def __init__(self, clip_norm: float, need_clip: Chooser = None) -> None:
        super().__init__(need_clip)
        self.clip_norm = _positive_norm(clip_norm)

    def _clipped(self, grads: Sequence[Variable]) -> list[Variable]:
        return [layers.clip_by_norm(grad, self.clip_norm) for grad in grads]


class GradientClipByGlobalNorm(GradientClipBase):
    """Scales all gradients by one factor, so that their joint norm is at most `clip_norm`.

    Under `set_gradient_clip`, each `group_name` has a joint norm of its own.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", need_clip: Chooser = None
    ) -> None:
        super().__init__(need_clip)
        self.clip_norm = _positive_norm(clip_norm)
        self.group_name = group_name

    def _group(self) -> Hashable:
        return self.group_name

    def _clipped(self, grads: Sequence[Variable]) -> list[Variable]:
        squares = [_squared_norm(grad) for grad in grads]
        dtype = FLOAT64 if any(grad.dtype == TypeCode.FP64 for grad in grads) else FLOAT32
        norm = layers.sqrt(layers.sums([converted(square, dtype) for square in squares]))
        limit = layers.fill_constant([1], dtype, self.clip_norm)
        factor = layers.elementwise_div(limit, layers.elementwise_max(limit, norm))
        return [layers.elementwise_mul(grad, converted(factor, grad.dtype)) for grad in grads]


def set_gradient_clip(
    clip: GradientClipBase,
    param_list: Iterable[Variable | str] | None = None,
    program: Program | None = None,
) -> None:
    """Have later calls of `minimize` clip these parameters: by default, all that exist by now."""
    require_clip(clip)
    block = (program or default_main_program()).global_block()
    if any(op.role & OpRole.Optimize and op.input("Grad") for op in block.ops):
        warnings.warn("set_gradient_clip does not affect an earlier minimize.", stacklevel=2)
    chosen = block.all_parameters() if param_list is None else param_list
    for param in [block.var(item) if isinstance(item, str) else item for item in chosen]:
        if not isinstance(param, Parameter):
            raise ProgramError(
                f"set_gradient_clip got {param!r}, which is not a parameter.",
                fix="list parameters or their names.",
            )
        param.gradient_clip_attr = clip


def append_gradient_clip_ops(param_grads: Iterable[tuple[Variable, Any]]) -> Pairs:
    """Clip each gradient as `set_gradient_clip` has said for its parameter."""
    pairs = list(param_grads)
    return _clip_each(pairs, [getattr(param, "gradient_clip_attr", None) for param, _ in pairs])


def require_clip(clip: Any) -> None:
    if not isinstance(clip, GradientClipBase):
        raise ProgramError(
            f"{clip!r} does not clip gradients.",
            fix="pass an object such as fluid.clip.GradientClipByGlobalNorm(5.0).",
        )


def _clip_each(pairs: Pairs, clips: Sequence[Any]) -> Pairs:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, ((param, grad), clip) in enumerate(zip(pairs, clips, strict=True)):
        if grad is None or clip is None:
            continue
        if clip._need_clip_func is None or clip._need_clip_func(param):
            groups[clip._group()].append(index)
    clipped: dict[int, Variable] = {}
    for group, members in groups.items():
        if len(norms := {getattr(clips[index], "clip_norm", 0) for index in members}) > 1:
            raise ProgramError(
                f"the clipping group {group!r} has several values of clip_norm: {sorted(norms)}.",
                fix="give each GradientClipByGlobalNorm a group_name of its own.",
            )
        with default_main_program().with_role(OpRole.Optimize):
            grads = clips[members[0]]._clipped([pairs[index][1] for index in members])
        clipped.update(zip(members, grads, strict=True))
    return [(param, clipped.get(index, grad)) for index, (param, grad) in enumerate(pairs)]


def _squared_norm(grad: Variable) -> Variable:
    if grad.type == TypeCode.SELECTED_ROWS:  # `square` would make the whole table dense
        return Builder("squared_l2_norm").op("squared_l2_norm", {"X": grad})
    return layers.reduce_sum(layers.square(grad))


def _bounds(low: float | None, high: float) -> tuple[float, float]:
    are_numbers = is_number(high) and (low is None or is_number(low))
    if not are_numbers or not (-high if low is None else low) < high:
        raise ProgramError(
            f"there is no range to clip to with max={high!r} and min={low!r}.",
            fix="give max first: a positive number, or one above min.",
        )
    return float(-high if low is None else low), float(high)


def _positive_norm(clip_norm: float) -> float:
    if not is_number(clip_norm) or not clip_norm > 0:
        raise ProgramError(f"clip_norm is {clip_norm!r}.", fix="give a positive number.")
    return float(clip_norm)


class BaseErrorClipAttr:
    """The base of the limits on a gradient that is on its way back."""


def error_clip_callback(block: Block, context: Any) -> None:
    """Among the `callbacks` of `append_backward`, it has each variable's `error_clip` applied.

    It is only a sign: there are no gradient ops after which to call it.
    """


class ErrorClipByValue(BaseErrorClipAttr):
    """Keeps a variable's gradient between `min` and `max` before it flows further back.

    Attach it with `variable._set_error_clip(clip)` before `minimize`. `min` is -max by default.
    """

    def __init__(self, max: float, min: float | None = None) -> None:
        self.min, self.max = _bounds(min, max)


def _set_error_clip(self: Variable, error_clip: ErrorClipByValue) -> None:
    """Have optimizers limit this variable's gradient during the backward pass."""
    vars(self)["error_clip"] = error_clip
    _error_bounds(self)


def _error_bounds(variable: Variable) -> dict[str, float] | None:
    clip = vars(variable).get("error_clip")
    if not isinstance(clip, ErrorClipByValue | None):
        raise ProgramError(
            f"the error_clip of {variable.name} is {clip!r}.",
            fix="use a fluid.clip.ErrorClipByValue.",
        )
    return None if clip is None else {"min": clip.min, "max": clip.max}


def clip_errors_of_results(program: Program) -> None:
    """Follow each op that writes a variable with an `error_clip` by the op that applies it."""
    for block in program.blocks:
        for index, operator in reversed(list(enumerate(block.ops))):
            if operator.role & TRAINING_ROLES:
                continue
            for variable in map(block._find_var_recursive, operator.output_arg_names):
                if variable is None or variable.persistable:
                    continue
                # An op with a body may not have written the variable; the ops inside it have.
                if (bounds := _error_bounds(variable)) and not _written_inside(operator, variable):
                    with program._backward_role_guard():
                        slots = {"X": variable}, {"Out": variable}
                        block._insert_op(index + 1, "error_clip", *slots, bounds)


def _written_inside(operator: Operator, variable: Variable) -> bool:
    body = operator.sub_block
    return body is not None and variable.name in dataflow.outer_writes(body)


def clip_errors_of_inputs(backward: Operator) -> None:
    """Apply the `error_clip` of stored and fed variables, whose gradients flow no further."""
    block = backward.block
    for name, grad in zip(backward.attr("sources"), backward.output("Gradients"), strict=True):
        source = block._var_recursive(name)
        if (source.persistable or source.is_data) and (bounds := _error_bounds(source)):
            with block.program._backward_role_guard():
                block.append_op("clip", {"X": grad}, {"Out": grad}, bounds)


for _name, _value in {"error_clip": None, "_set_error_clip": _set_error_clip}.items():
    setattr(Variable, _name, _value)

ClipByValue = GradientClipByValue
ClipByNorm = GradientClipByNorm
ClipByGlobalNorm = GradientClipByGlobalNorm
