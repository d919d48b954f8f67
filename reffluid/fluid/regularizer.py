"""`fluid.regularizer`: penalties on parameters. They add to the gradient, not to the loss."""

from collections.abc import Iterable
from typing import Any

from ..core.block import Block
from ..core.errors import ProgramError
from ..core.types import TypeCode
from ..core.variable import Variable
from .framework import default_main_program

__all__ = ["L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer"]


class WeightDecayRegularizer:
    """A penalty. Calling one adds to `block` the ops that give its gradient by `param`."""

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        raise NotImplementedError


class L2DecayRegularizer(WeightDecayRegularizer):
    """Adds regularization_coeff * param to the gradient."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        decay = block.create_var()
        block.append_op(
            "scale", {"X": param}, {"Out": decay}, {"scale": self._regularization_coeff}
        )
        return decay

    def __str__(self) -> str:
        return f"L2Decay({self._regularization_coeff})"


class L1DecayRegularizer(WeightDecayRegularizer):
    """Adds regularization_coeff * sign(param) to the gradient."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        decay = block.create_var()
        block.append_op("sign", {"X": param}, {"Out": decay})
        block.append_op(
            "scale", {"X": decay}, {"Out": decay}, {"scale": self._regularization_coeff}
        )
        return decay

    def __str__(self) -> str:
        return f"L1Decay({self._regularization_coeff})"


def append_regularization_ops(
    parameters_and_grads: Iterable[tuple[Variable, Any]], regularization: Any = None
) -> list[tuple[Variable, Any]]:
    """Add to each gradient the parameter's own regularizer, or failing that `regularization`.

    A dense gradient is overwritten, so fetching it shows the penalty too. A sparse one is
    replaced by a dense one, because the penalty reaches every row.
    """
    pairs = []
    for param, grad in parameters_and_grads:
        regularizer = getattr(param, "regularizer", None) or regularization
        if grad is not None and regularizer is not None:
            grad = _regularized(param, grad, regularizer)
        pairs.append((param, grad))
    return pairs


def _regularized(param: Variable, grad: Variable, regularizer: Any) -> Variable:
    if not callable(regularizer) or isinstance(regularizer, type):
        raise ProgramError(
            f"the regularizer of {param.name} is {regularizer!r}.",
            fix="pass an object such as fluid.regularizer.L2Decay(1e-4).",
        )
    program = default_main_program()
    block = program.current_block()
    with program._optimized_guard([param, grad]):
        decay = regularizer(param, grad, block)
        is_sparse = grad.type == TypeCode.SELECTED_ROWS
        total = block.create_var(f"{grad.name}@NEWGRAD@") if is_sparse else grad
        block.append_op("sum", {"X": [grad, decay]}, {"Out": total})
    return total


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
