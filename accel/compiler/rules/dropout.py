"""Dropout. Its mask depends on no value, so a scan draws that of all steps before it starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reffluid.core.operator import Operator
from reffluid.core.values import Array, LoDTensor
from reffluid.ops.engine import MODULUS, MULTIPLIER, RANGE, Engine

from .. import graph as g
from .. import primitives as p
from .. import tables
from ..algorithms.random import DropoutMask
from ..graph import Node
from ..host import INPUTS, Dim, Host, Size, host, require, stepping
from ..loops import Repeat
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import Machinery, NotLowerable, Tensor
from ..tables import offsets_of, rows_from
from .lengths import known_integers

GOLDEN_RATIO = (1 + 5**0.5) / 2


class Mask(Machinery):
    """It is bytes on the reference, and floats in a plan, so it cannot leave one."""


@rule("dropout")
def dropout(
    lowering: Lowering, operator: Operator, record: Any, x: Tensor, seed: Tensor | None
) -> tuple[Tensor, Mask | None]:
    require_floats(x)
    kept_share = float(1 - np.float32(record.dropout_prob))
    upscales = record.dropout_implementation == "upscale_in_train"
    if record.is_test:
        return x.with_node(x.node * (1 if upscales else kept_share)), None
    if not lowering.analysis.fetches.isdisjoint(operator.output("Mask")):
        raise NotLowerable("its mask is fetched")
    places = None
    if seed is not None:
        require_whole_batch(seed)
        state = engine_state(lowering, host(_only_seed, known_integers(seed)))
    else:
        state = engine_state(lowering, (record.seed or 1) if record.fix_seed else 0)
    if seed is not None or record.fix_seed:
        places = places_within_steps(x.node.rows)
    elif lowering.scan is not None and not x.is_stepped:
        raise NotLowerable("it draws anew at each step, for a tensor that all steps share")
    mask = dropout_mask(x.node, record.dropout_prob, state, places)
    kept = x.node / kept_share if upscales and kept_share else x.node
    return x.with_node(select(mask, kept, 0)), Mask()


def engine_state(lowering: Lowering, seed: int | Host) -> Node:
    """The state in which an op's engine starts. Seed 0 asks for a new one whenever the op runs."""
    first = g.table(p.Table(host(_first_state, seed, INPUTS, object())), 1)
    return _at_each_turn(first, lowering.loop) if seed == 0 else first


def _first_state(seed: int, run: Sequence[LoDTensor], use: object) -> Array:
    """`run` and `use` keep it from being shared between runs, and between ops."""
    return np.array([Engine(seed).state], np.int64)


def _at_each_turn(state: Node, loop: Repeat | None) -> Node:
    """Each turn jumps an irrational share of the engine's period, so the starts spread evenly."""
    if loop is None:
        return state
    jump = int(RANGE * GOLDEN_RATIO ** (1 / loop.depth))
    state = loop.phi(_at_each_turn(state, loop.parent))
    state.inputs[0] = g.apply("mod", state * pow(MULTIPLIER, jump, MODULUS), MODULUS)
    return state


def _only_seed(seeds: Array) -> int:
    require(len(seeds) == 1)
    return int(seeds[0]) or 1


def dropout_mask(x: Node, share: float, state: Node, places: Host | None) -> Node:
    listed = [] if places is None else [g.table(p.Table(places), x.rows)]
    return x.like(DropoutMask(share), state, *listed)


def places_within_steps(rows: Dim) -> Host | None:
    """With a seed every step draws the same, so a row's draws follow from its place in its step."""
    extent = stepping(rows)
    if extent is None or extent.packing is None:
        return None
    assert isinstance(rows, Size)
    if len(rows.extents) > 1:
        raise NotLowerable("a step's rows have a size that varies")
    places = extent.packing.part("rank")
    if extent.segments is not None:
        places = host(_places_of_segments, places, extent.segments)
    return places if rows.factor == 1 else host(_subdivided, places, rows.factor)


def _places_of_segments(rank: Array, segments: Array) -> Array:
    lengths = np.zeros(rank.max() + 1, np.int64)
    lengths[rank] = tables.lengths_of(segments)
    return rows_from(offsets_of(lengths)[rank], segments)


def _subdivided(places: Array, factor: int) -> Array:
    return (places[:, None] * factor + np.arange(factor)).ravel()
