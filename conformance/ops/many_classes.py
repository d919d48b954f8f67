"""Classifiers that score each example against a few rows of a table."""

from reffluid import RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _features(d: Draw) -> tuple[Variable, int]:
    (rows, width), lengths = t.layout(d, 2, 2)
    return d.floats(*([] if lengths else [rows]), min(width, 65), lengths=lengths), rows


@valid("nce")
def nce(d: Draw, op_type: str) -> list[Variable]:
    (x, rows), classes, draws = _features(d), d.size() + 1, d.small()
    cost = L.nce(
        x,
        t.classes(d, classes, d.choice([rows, 1], [rows, 2], [rows])),
        classes,
        d.floats(rows, 1, grad=d.flag()) if d.flag() else None,
        bias_attr=d.choice(None, False),
        num_neg_samples=draws,
        sampler=d.choice("uniform", "log_uniform", "custom_dist"),
        custom_dist=d.rng.dirichlet([2.0] * classes),
        seed=d.integer(1, 9),
        is_sparse=d.flag(),
    )
    [operator] = [operator for operator in cost.block.ops if operator.type == "nce"]
    if d.integer(0, 5) == 3:
        operator._set_attr("custom_neg_classes", d.rng.integers(0, classes, draws).tolist())
    return [cost, cost.block.var(operator.output("SampleLabels")[0])]


@valid("hierarchical_sigmoid")
def hsigmoid(d: Draw, op_type: str) -> Variable:
    (x, rows), classes, bias = _features(d), d.size() + 1, d.choice(None, False)
    label = t.classes(d, classes, [rows, 1])
    if not d.flag():
        return L.hsigmoid(x, label, classes, bias_attr=bias)
    shape = [rows, d.small()]
    tree = t.classes(d, classes, shape, ignored=d.choice(-1, -3)), d.ints(3, *shape, low=-1)
    return L.hsigmoid(x, label, classes, None, bias, None, *tree, True, d.flag())


def _loss(op_type: str, x: Variable, label: Variable, classes: int) -> Variable:
    return L.nce(x, label, classes, seed=1) if op_type == "nce" else L.hsigmoid(x, label, classes)


@invalid(RangeError, "nce", "hierarchical_sigmoid")
def label_out_of_range(d: Draw, op_type: str) -> Variable:
    rows, classes = d.rows(1), d.size() + 1
    return _loss(op_type, d.floats(rows, 2), t.one_outside(d, classes, rows, 1), classes)


@invalid(ShapeError, "nce", "hierarchical_sigmoid")
def too_many_labels(d: Draw, op_type: str) -> Variable:
    rows = d.rows(1)
    return _loss(op_type, d.floats(rows, 2), t.declared(d.ints(3, rows + 1, 1), -1, 1), 3)


@invalid(RangeError, "hierarchical_sigmoid")
def node_out_of_range(d: Draw, op_type: str) -> Variable:
    tree = d.given([[0, d.integer(3, 5)]], "int64"), d.given([[0, 1]], "int64")
    return L.hsigmoid(d.floats(1, 2), d.ints(3, 1, 1), 3, None, None, None, *tree, True)
