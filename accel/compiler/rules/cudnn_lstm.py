"""A stack of LSTMs over padded input, as one scan for each layer and direction."""

from itertools import accumulate
from typing import Any

import numpy as np

from reffluid.core.operator import Operator

from .. import graph as g
from ..graph import Node
from ..host import host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..scan import Memory, Scan
from ..symbolic import NotLowerable, Tensor
from ..tables import end_rows, inverted
from .dropout import dropout_mask, engine_state
from .lengths import Padding, full_level


@rule("cudnn_lstm")
def cudnn_lstm(
    lowering: Lowering,
    operator: Operator,
    record: Any,
    input: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    w: Tensor,
) -> list[Tensor | None]:
    require_floats(input, init_h, init_c, w)
    require_whole_batch(input, init_h, init_c, w)
    if lowering.scan is not None or operator.output("Reserve"):
        raise NotLowerable("it is within a loop, or its dropout factors are asked for")
    (steps, batch, _), passes = input.shape, record.num_layers * record.directions
    for state in init_h, init_c:
        lowering.require_equal(state.shape[0], passes)
        lowering.require_equal(state.shape[1], batch)
    layout = Padding(full_level(batch, steps), batch, steps, time_major=True)
    x, weights = layout.unpad(input), _weights(record, w.matrix(0))
    state_rows = product([passes, batch])
    ends: list[list[Node]] = [[], []]
    for layer in range(record.num_layers):
        x = _dropped(lowering, record, x, layer) if layer else x
        outputs = []
        for direction in range(record.directions):
            k, scan = len(ends[0]), Scan(layout.level, x.rows, reverse=direction == 1)
            own = host(_block_of_rows, k, value_of(batch))
            firsts = [g.take_once(s.matrix(2), own, scan.level.sequences) for s in (init_h, init_c)]
            states = _one_pass(scan, x, firsts, *weights[k])
            outputs.append(states[0])
            last = host(end_rows, layout.level.offsets, direction == 0)
            for kept, rows in zip(ends, states, strict=True):
                final = g.take_once(rows, last, scan.level.sequences)
                kept.append(
                    g.take_once(final, host(inverted, own, value_of(state_rows)), state_rows)
                )
        x = g.concat(outputs)
    finals = [Tensor(g.total(parts), (passes, batch, record.hidden_size)) for parts in ends]
    return [Tensor(layout.pad(x), (steps, batch, x.width)), *finals, None]


def _block_of_rows(k: int, size: int) -> np.ndarray:
    return np.arange(k * size, (k + 1) * size)


def _weights(record: Any, flat: Node) -> list[tuple[Node, Node, Node]]:
    """For each pass: its input weight, its recurrent weight, and the sum of its two biases."""
    size, gates, directions = record.hidden_size, 4 * record.hidden_size, record.directions
    widths = [record.input_size] * directions + [directions * size] * directions * (
        record.num_layers - 1
    )
    *starts, end = accumulate((gates * (width + size) for width in widths), initial=0)
    return [
        (
            g.block(flat, start, gates, width),
            g.block(flat, start + gates * width, gates, size),
            g.total(g.split(g.columns(flat, end + 2 * k * gates, 2 * gates), 2)),
        )
        for k, (start, width) in enumerate(zip(starts, widths, strict=True))
    ]


def _one_pass(
    scan: Scan, x: Node, firsts: list[Node], w_input: Node, w_hidden: Node, bias: Node
) -> list[Node]:
    """h and c at each row of x."""
    h, c = (Memory(scan, scan.ranked(first), first.width, first.dtype) for first in firsts)
    gates = g.matmul(scan.pack(x), w_input, transpose_b=True) + bias
    keep, forget, candidate, show = g.split(
        gates + g.matmul(h.value, w_hidden, transpose_b=True), 4
    )
    new_c = g.apply("sigmoid", keep) * g.apply("tanh", candidate)
    new_c += g.apply("sigmoid", forget) * c.value
    new_h = g.apply("sigmoid", show) * g.apply("tanh", new_c)
    h.update(new_h)
    c.update(new_c)
    return [scan.unpack(new_h), scan.unpack(new_c)]


def _dropped(lowering: Lowering, record: Any, x: Node, layer: int) -> Node:
    """One engine draws for all the layers, each after the one before."""
    if record.is_test or not record.dropout_prob:
        return x
    state = engine_state(lowering, max(record.seed, 0))
    places = host(_block_of_rows, layer - 1, value_of(x.rows))
    scale = 1 / (1 - record.dropout_prob) if record.dropout_prob < 1 else 0
    return x * (dropout_mask(x, record.dropout_prob, state, places) * scale)
