"""Ops of click models."""

from reffluid import LoDError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("teacher_student_sigmoid_loss")
def teacher_student(d: Draw, op_type: str) -> Variable:
    """Beyond a bound the gradient is not the derivative, so smooth examples stay within them."""
    x = t.tensor(d, low=-4, high=4)
    bounds = (15.0, -15.0) if d.flavour == "smooth" else d.choice((2.0, -1.0), (15.0, -15.0))
    return L.teacher_student_sigmoid_loss(x, d.like(x, grad=d.flag()), *bounds)


@valid("cvm", no_differences="the first two columns get the batch's counts as their gradient")
def cvm(d: Draw, op_type: str) -> Variable:
    (rows, width), lengths = t.layout(d, 2, 2)
    width += d.choice(2, 1)
    x = d.floats(*([] if lengths else [rows]), width, lengths=lengths, low=0, high=8)
    counts = d.floats(len(lengths[-1]) if lengths else rows, 2, low=0, high=4, grad=d.flag())
    return L.continuous_value_model(x, counts, not d.flag())


@invalid(ShapeError, "cvm")
def counts_of_other_instances(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    return L.continuous_value_model(d.floats(3, lengths=lengths), d.floats(len(lengths[0]) + 1, 2))


@valid("filter_by_instag")
def filter_by_instag(d: Draw, op_type: str) -> list[Variable]:
    tagged, is_lod = d.lengths(), d.flag()
    count = len(tagged[0])
    lengths = d.lengths(sequences=count) if is_lod else ()
    shape = [sum(lengths[0]) if is_lod else count, d.size()]
    ins = t.numbers(d, shape, lengths, t.number_dtype(d))
    tags, wanted = d.ints(6, 1, lengths=tagged), d.ints(8, d.small())
    out, weights = L.filter_by_instag(ins, tags, wanted, is_lod, d.choice(0, 7))
    return [out, weights, out.block.var(out.op.output("IndexMap")[0])]


@invalid(LoDError, "filter_by_instag")
def tags_without_lod(d: Draw, op_type: str) -> list[Variable]:
    return L.filter_by_instag(d.floats(2, 3), d.ints(3, 2, 1), d.ints(3, 1), False)


@invalid(ShapeError, "filter_by_instag")
def tags_of_other_instances(d: Draw, op_type: str) -> list[Variable]:
    tagged = d.lengths()
    ins = d.floats(len(tagged[0]) + 1, 2)
    return L.filter_by_instag(ins, d.ints(3, 1, lengths=tagged), d.ints(3, 1), False)
