"""Ops of click models. Both have gradients that are, on purpose, not their derivatives."""

from typing import Any

from .. import graph as g
from ..algorithms.updates import error_clipped
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select, stopped
from ..symbolic import NotLowerable, Tensor
from . import axes


@rule("teacher_student_sigmoid_loss")
def teacher_student(lowering: Lowering, record: Any, x: Tensor, label: Tensor) -> Tensor:
    require_floats(x, label)
    code = axes.beside(lowering, x, label)
    has_no_teacher = g.apply("greater", 0, code)
    target = select(has_no_teacher, g.apply("greater_equal", code, -1), code * 0.5)
    is_below = g.apply("greater_equal", record.soft_max_lower_bound, x.node)
    is_above = g.apply("greater_equal", x.node, record.soft_max_up_bound)
    logits = select(is_below + is_above, stopped(x.node), x.node)
    return x.with_node(g.apply("logistic_loss", logits, target) * (2 - has_no_teacher))


@rule("cvm")
def cvm(lowering: Lowering, record: Any, x: Tensor, cvm: Tensor) -> Tensor:
    require_floats(x, cvm)
    rows, counts = x.matrix(), stopped(cvm.matrix())
    if rows.width <= 2:
        raise NotLowerable("it has only counts, and no features")
    if x.lod:
        require_whole_batch(x, cvm)
        counts = lowering.with_rows(counts, x.lod[-1].sequences)
        counts = g.spread(counts, x.lod[-1].offsets, rows.rows)
    head, features = g.columns(rows, 0, 2), g.columns(rows, 2, rows.width - 2)
    # The product is never chosen. Its gradient is forced to 1, so that of the head is the counts.
    unseen = head * lowering.with_rows(counts, rows.rows)
    unseen = g.row_sum(error_clipped(unseen, 1, 1))
    features = select(g.constant(1, x.dtype), features, unseen)
    shows, clicks = g.split(g.apply("log", stopped(head) + 1), 2)
    out = g.concat([shows, clicks - shows, features]) if record.use_cvm else features
    return x.with_node(out, (x.shape[0], out.width))
