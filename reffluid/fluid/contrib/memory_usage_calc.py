"""Fluid's estimate of the memory that a program needs."""

import math

from ...core.errors import DTypeError, ProgramError
from ...core.program import Program
from ...core.types import TypeCode

__all__ = ["memory_usage"]

_MARGINS = 1.05, 1.1


def memory_usage(program: Program, batch_size: int) -> tuple[float, float, str]:
    """A lower and an upper estimate, and their unit: "B", "KB" or "MB".

    It counts each tensor that an op of block 0 writes, with `batch_size` for every unknown size.
    """
    if not isinstance(program, Program):
        raise DTypeError(
            f"memory_usage needs a Program, not a {type(program).__name__}.",
            fix="pass fluid.default_main_program().",
        )
    if batch_size <= 0:
        raise ProgramError(f"batch_size is {batch_size}.", fix="make it 1 or more.")
    block = program.global_block()
    written = {name: block.var(name) for op in block.ops for name in op.output_arg_names}
    total: float = sum(
        math.prod(batch_size if size < 0 else size for size in v.shape) * v.var_type.dtype.itemsize
        for v in written.values()
        if v.type == TypeCode.LOD_TENSOR
    )
    unit = "B"
    for larger in ("KB", "MB"):
        if total > 1024:
            total, unit = total / 1024, larger
    return total * _MARGINS[0], total * _MARGINS[1], unit
