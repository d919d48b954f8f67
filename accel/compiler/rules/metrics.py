"""Measures that training scripts fetch at every step."""

import numpy as np

from reffluid.core.types import FLOAT32, FLOAT64, INT32, INT64

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..host import host, value_of
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor


@rule("accuracy")
def accuracy(lowering: Lowering, indices: Tensor, label: Tensor) -> list[Tensor]:
    require_whole_batch(indices, label)
    best = indices.matrix()
    if best.dtype.kind != "i":
        raise NotLowerable("its indices are not integers")
    labels = lowering.with_rows(lowering.index(label, int(np.iinfo(INT64).max)), best.rows)
    hits = g.row_sum(g.convert(g.compare("equal", g.convert(best, INT64), labels), FLOAT64))
    correct = g.column_sum(g.apply("min", hits, 1))
    total = g.table(p.Table(host(tables.one_number, value_of(best.rows), INT32)), 1, INT32)
    share = correct / g.apply("max", g.convert(total, FLOAT64), 1)
    results = g.convert(share, FLOAT32), g.convert(correct, INT32), total
    return [Tensor(node, (1,)) for node in results]
