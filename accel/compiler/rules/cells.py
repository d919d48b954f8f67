"""The built-in cells, spelled out in primitives. A hand-written cell lowers to much the same."""

from typing import Any

from reffluid.ops.cells import ACTIVATION_NAMES

from .. import graph as g
from ..graph import Node
from ..host import Dim, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import clipped
from ..scan import Memory, Scan
from ..symbolic import Tensor
from ..tables import require_at_least
from .elementwise import ACTIVATIONS
from .lengths import innermost


def _scan(record: Any, input: Tensor, *others: Tensor | None) -> Scan:
    require_floats(input, *others)
    require_whole_batch(input, *filter(None, others))
    return Scan(innermost(input), input.shape[0], record.is_reverse)


def _with_rows(lowering: Lowering, x: Tensor | None, rows: Dim) -> Node | None:
    return None if x is None else lowering.with_rows(x.matrix(), rows)


def _state(lowering: Lowering, scan: Scan, first: Tensor | None, width: int, like: Node) -> Memory:
    """Rows of `first` beyond one for each sequence are not used."""
    if first is None:
        return Memory(scan, None, width, like.dtype)
    rows = first.matrix()
    lowering.guard(require_at_least, value_of(rows.rows), value_of(scan.level.sequences))
    return Memory(scan, scan.ranked(rows), width, like.dtype)


def _sequences(scan: Scan, packed: Node, like: Tensor) -> Tensor:
    return like.with_node(scan.unpack(packed), (like.shape[0], packed.width))


def _clipped(x: Node, limit: float) -> Node:
    return clipped(x, -limit, limit) if limit > 0 else x


def _lstm_step(
    record: Any, x: Node, bias: Node, recurrent: Node, c: Node, clip: float = 0
) -> tuple[Node, Node]:
    """The new h and the new c."""
    candidate, keep, forget, show = g.split(x + g.columns(bias, 0, x.width) + recurrent, 4)
    gate = ACTIVATIONS[record.gate_activation]
    if record.use_peepholes:
        keep, forget = keep + c * g.split(bias, 7)[4], forget + c * g.split(bias, 7)[5]
    kept = gate(keep) * ACTIVATIONS[record.candidate_activation](candidate)
    new_c = _clipped(kept + gate(forget) * c, clip)
    if record.use_peepholes:
        show = show + new_c * g.split(bias, 7)[6]
    return gate(show) * ACTIVATIONS[record.cell_activation](new_c), new_c


@rule("lstm")
def lstm(
    lowering: Lowering,
    record: Any,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    h0: Tensor | None,
    c0: Tensor | None,
) -> tuple[Tensor, Tensor]:
    scan, x = _scan(record, input, weight, bias, h0, c0), input.matrix()
    size = x.width // 4
    w, b = lowering.with_rows(weight.matrix(), size), lowering.with_rows(bias.matrix(), 1)
    h, c = _state(lowering, scan, h0, size, x), _state(lowering, scan, c0, size, x)
    new_h, new_c = _lstm_step(record, scan.pack(x), b, g.matmul(h.value, w), c.value)
    h.update(new_h)
    c.update(new_c)
    return _sequences(scan, new_h, input), _sequences(scan, new_c, input)


@rule("lstmp")
def lstmp(
    lowering: Lowering,
    record: Any,
    input: Tensor,
    weight: Tensor,
    proj_weight: Tensor,
    bias: Tensor,
    h0: Tensor | None,
    c0: Tensor | None,
) -> tuple[Tensor, Tensor]:
    scan, x = _scan(record, input, weight, proj_weight, bias, h0, c0), input.matrix()
    size = x.width // 4
    projection, b = (
        lowering.with_rows(proj_weight.matrix(), size),
        lowering.with_rows(bias.matrix(), 1),
    )
    w = lowering.with_rows(weight.matrix(), projection.width)
    r, c = _state(lowering, scan, h0, projection.width, x), _state(lowering, scan, c0, size, x)
    h, new_c = _lstm_step(record, scan.pack(x), b, g.matmul(r.value, w), c.value, record.cell_clip)
    new_r = _clipped(ACTIVATIONS[record.proj_activation](g.matmul(h, projection)), record.proj_clip)
    r.update(new_r)
    c.update(new_c)
    return _sequences(scan, new_r, input), _sequences(scan, new_c, input)


def _gru_step(
    x: Node, bias: Node | None, h: Node, weight: Node, gate: str, activation: str, origin_mode: bool
) -> tuple[Node, Node, Node]:
    """The new h, the old one after its reset, and the three activations side by side."""
    size = h.width

    def summed(start: int, width: int, state: Node) -> Node:
        inputs = [g.columns(term, start, width) for term in (x, bias) if term]
        return g.total([*inputs, g.matmul(state, g.block(weight, start * size, size, width))])

    update, reset = map(ACTIVATIONS[gate], g.split(summed(0, 2 * size, h), 2))
    reset_h = reset * h
    candidate = ACTIVATIONS[activation](summed(2 * size, size, reset_h))
    start, end = (candidate, h) if origin_mode else (h, candidate)
    return g.apply("blend", update, start, end), reset_h, g.concat([update, reset, candidate])


@rule("gru")
def gru(
    lowering: Lowering,
    record: Any,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    h0: Tensor | None,
) -> Tensor:
    scan, x = _scan(record, input, weight, bias, h0), input.matrix()
    w = lowering.with_rows(weight.matrix(), x.width // 3)
    b, h = _with_rows(lowering, bias, 1), _state(lowering, scan, h0, x.width // 3, x)
    options = record.gate_activation, record.activation, record.origin_mode
    new_h = _gru_step(scan.pack(x), b, h.value, w, *options)[0]
    h.update(new_h)
    return _sequences(scan, new_h, input)


@rule("gru_unit")
def gru_unit(
    lowering: Lowering,
    record: Any,
    input: Tensor,
    hidden_prev: Tensor,
    weight: Tensor,
    bias: Tensor | None,
) -> list[Tensor]:
    require_floats(input, hidden_prev, weight, bias)
    x = input.matrix()
    h = lowering.with_rows(hidden_prev.matrix(), x.rows)
    w, b = (
        lowering.with_rows(weight.matrix(), h.width),
        _with_rows(lowering, bias, 1),
    )
    gate, activation = ACTIVATION_NAMES[record.gate_activation], ACTIVATION_NAMES[record.activation]
    results = _gru_step(x, b, h, w, gate, activation, record.origin_mode)
    return [Tensor(node, (node.rows, node.width)) for node in results]
