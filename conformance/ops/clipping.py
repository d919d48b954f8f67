"""Bounds on a tensor's elements and on its length."""

from reffluid import DTypeError, RangeError, fluid
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .update import linear_loss, trained


def clipped_sparse_step(d: Draw, clip: fluid.clip.GradientClipBase) -> Variable:
    """Only a gradient can be sparse, so these ops meet sparse rows within a training step."""
    return trained(linear_loss(d, sparse=True), fluid.optimizer.SGD(0.5, grad_clip=clip))


@valid("clip")
def clip(d: Draw, op_type: str) -> Variable:
    low, high = d.choice((-1.0, 0.5), (0.0, 1.5), (0.5, 1.0), (-1.5, -0.5))
    match d.choice("dense", "sparse", "dense", "integers", "dense", "given bounds"):
        case "sparse":
            return clipped_sparse_step(d, fluid.clip.GradientClipByValue(high, low))
        case "integers":
            return L.clip(d.ints(4, *d.shape(), low=-3, dtype=d.choice("int64", "int32")), -1, 2)
        case "given bounds":
            bounds = {"Min": d.given([low], grad=False), "Max": d.given([high], grad=False)}
            return d.op("clip", {"X": d.tensor(), **bounds}, min=-9.0, max=9.0)[0]
    return L.clip(d.tensor(), low, high)


@invalid(RangeError, "clip")
def bounds_are_reversed(d: Draw, op_type: str) -> list[Variable]:
    return d.op("clip", {"X": d.tensor(), "Min": d.given([2.0], grad=False)}, min=0.0, max=1.0)


@valid("clip_by_norm")
def clip_by_norm(d: Draw, op_type: str) -> Variable:
    most = d.choice(0.7, 5.1, 1e4)  # no norm of "ties" is one of these, where rounding would decide
    if d.choice(False, False, True):
        return clipped_sparse_step(d, fluid.clip.GradientClipByNorm(most))
    return L.clip_by_norm(d.tensor(), most)


@invalid(DTypeError, "clip_by_norm")
def integers(d: Draw, op_type: str) -> Variable:
    return L.clip_by_norm(d.ints(9, *d.shape()), 1.0)
