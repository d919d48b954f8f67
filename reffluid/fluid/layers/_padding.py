"""What the layers over padded batches share."""

from ...core.types import BOOL
from ...core.variable import Variable
from .arithmetic import elementwise_mul
from .creation import cast
from .sequence_lod import sequence_mask
from .shaping import shape, transpose


def swap_time_and_batch(x: Variable) -> Variable:
    return transpose(x, [1, 0, *range(2, len(x.shape))])


def step_mask(sequence_length: Variable, time_major: Variable, dtype: object) -> Variable:
    """[steps, batch], with 1 where a sequence is still running and 0 at its padding."""
    steps = shape(time_major)[0]
    return swap_time_and_batch(sequence_mask(sequence_length, steps, dtype))


def choose(mask: Variable, if_set: Variable, otherwise: Variable) -> Variable:
    """Take each row from one or the other. The mask spans the first axes, and holds 0 or 1."""
    if if_set.var_type.dtype == BOOL:
        as_numbers = cast(if_set, "int32"), cast(otherwise, "int32")
        return cast(choose(mask, *as_numbers), "bool")
    if mask.dtype != if_set.dtype:
        mask = cast(mask, if_set.dtype)
        mask.stop_gradient = True
    kept = elementwise_mul(if_set, mask, axis=0)
    return kept - elementwise_mul(otherwise, mask - 1, axis=0)
