"""The ops that only `fluid.clip` adds."""

from reffluid import fluid
from reffluid.core.variable import Variable

from ..draw import Draw
from ..strategy import valid
from .clipping import clipped_sparse_step


@valid("squared_l2_norm")
def squared_l2_norm(d: Draw, op_type: str) -> Variable:
    if d.flag():
        return clipped_sparse_step(d, fluid.clip.GradientClipByGlobalNorm(d.choice(0.5, 1e4)))
    return d.op(op_type, {"X": d.tensor()})[0]


@valid("error_clip", no_differences="it exists to change the gradient")
def error_clip(d: Draw, op_type: str) -> list[Variable]:
    low, high = d.choice((-0.5, 0.5), (0.25, 0.75))
    return d.op(op_type, {"X": d.tensor()}, min=low, max=high)
