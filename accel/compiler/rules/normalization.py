"""Normalisation."""

from typing import Any

from .. import graph as g
from .. import primitives as p
from ..lowering import Lowering, require_floats, rule
from ..symbolic import Tensor


@rule("layer_norm")
def layer_norm(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor | None, bias: Tensor | None
) -> list[Tensor]:
    require_floats(x, scale, bias)
    rows = x.matrix(record.begin_norm_axis)
    mean = g.row_sum(rows) / rows.width
    centred = rows - mean
    variance = g.row_sum(centred * centred) / rows.width
    y = centred / g.apply("sqrt", variance + record.epsilon)
    y = y if scale is None else y * scale.matrix(0)
    y = y if bias is None else y + bias.matrix(0)
    moments = [Tensor(node.like(p.Stop(), node), (node.rows,)) for node in (mean, variance)]
    return [x.with_node(y), *moments]
