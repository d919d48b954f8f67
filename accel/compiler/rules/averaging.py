"""The running sums behind `ModelAverage`. They come last in a step, and must not split its plan."""

import math
from typing import Any

from reffluid.core.types import FLOAT32, FLOAT64, INT64
from reffluid.ops.averaging import STEPS_PER_PARTIAL_SUM

from .. import graph as g
from ..graph import Node
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import NotLowerable, Tensor
from .axes import beside


@rule("average_accumulates")
def average_accumulates(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    in_sum_1: Tensor,
    in_sum_2: Tensor,
    in_sum_3: Tensor,
    in_num_accumulates: Tensor,
    in_old_num_accumulates: Tensor,
    in_num_updates: Tensor,
) -> list[Tensor]:
    dtype = require_floats(param, in_sum_1, in_sum_2, in_sum_3)
    require_whole_batch(param)
    if not math.isfinite(record.average_window):
        raise NotLowerable("its window is not finite")
    recent, earlier, closed = (beside(lowering, param, x) for x in (in_sum_1, in_sum_2, in_sum_3))
    length, updates = _count(in_num_accumulates) + 1, _count(in_num_updates) + 1
    share = g.convert(g.convert(updates, FLOAT32) * record.average_window, INT64)
    limited = g.apply("min", share, record.max_average_window)
    closes = g.compare("less_equal", g.apply("max", limited, record.min_average_window), length)
    # Dividing integers counts as able to fail, and nothing before it could then work in place.
    spills = g.apply("equal", g.apply("mod", g.convert(updates, FLOAT64), STEPS_PER_PARTIAL_SUM), 0)

    closing, spilling = g.convert(closes, dtype), g.convert(spills, dtype)
    recent = recent + param.node
    total = recent + earlier
    sums = [
        select(closing + spilling, 0, recent),
        select(closing, 0, select(spilling, total, earlier)),
        select(closing, total, closed),
    ]
    ends = g.convert(closes, INT64)
    closed_length = length * ends + _count(in_old_num_accumulates) * (1 - ends)
    counts = length * (1 - ends), closed_length, updates
    return [*(Tensor(x, param.shape) for x in sums), *(Tensor(x, (1,)) for x in counts)]


def _count(x: Tensor) -> Node:
    if (x.dtype, x.shape) != (INT64, (1,)):
        raise NotLowerable("one of its counts is not a single int64")
    return x.node
