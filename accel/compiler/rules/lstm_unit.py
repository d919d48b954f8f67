"""One step of an LSTM, as cells that are written with `lstm_unit` take it."""

from typing import Any

from .. import graph as g
from ..lowering import Lowering, require_floats, rule
from ..symbolic import Tensor


@rule("lstm_unit")
def lstm_unit(lowering: Lowering, record: Any, x: Tensor, c_prev: Tensor) -> list[Tensor]:
    require_floats(x, c_prev)
    keep, forget, show, candidate = g.split(x.matrix(), 4)
    old = lowering.with_rows(c_prev.matrix(), keep.rows)
    kept = g.apply("sigmoid", forget + record.forget_bias) * old
    c = g.apply("sigmoid", keep) * g.apply("tanh", candidate) + kept
    h = g.apply("sigmoid", show) * g.apply("tanh", c)
    return [Tensor(node, (node.rows, node.width)) for node in (c, h)]
