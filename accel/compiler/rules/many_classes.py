"""Classifiers that score each example against a few rows of a table.

The rows are worked out in float64, which holds every class exactly and has every map function.
"""

import math
from typing import Any

import numpy as np

from reffluid.core.types import FLOAT64, INT64
from reffluid.core.values import Array
from reffluid.ops.many_classes import CUSTOM, LARGEST_SCORE, LOG_UNIFORM, UNUSED

from .. import graph as g
from .. import primitives as p
from ..algorithms.layout import running_sum
from ..graph import Node
from ..host import INPUTS, Dim, Host, host, product, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select, stopped
from ..symbolic import NotLowerable, Tensor
from . import axes
from .dropout import places_within_steps
from .lookup import rows_of_table


def _scores(
    lowering: Lowering, record: Any, x: Tensor, w: Tensor, bias: Tensor | None, index: Node
) -> Node:
    """Each row of x against its own rows of the table. `index` has as many for each, or -1."""
    require_floats(x, w, bias)
    require_whole_batch(w, *filter(None, [bias]))
    features, count = x.matrix(), index.width
    lowering.require_equal(w.shape[1], features.width)
    flat = g.reshape(index, product([index.rows, count]), 1)
    picked = rows_of_table(lowering, w, flat, record.is_sparse)
    each = Tensor(picked, (features.rows, count, features.width))
    terms = axes.mapped("mul", each, Tensor(features, (features.rows, 1, features.width)))
    scores = g.reshape(axes.reduced(terms, [2]).node, features.rows, count)
    return scores + _looked_up(lowering, bias, w.shape[0], index) if bias else scores


def _looked_up(lowering: Lowering, table: Tensor, height: Dim, index: Node) -> Node:
    """The table's element for each element of the index."""
    column = lowering.with_rows(table.matrix(len(table.shape)), height)
    found = g.gather(column, g.reshape(index, product([index.rows, index.width]), 1))
    return g.reshape(found, index.rows, index.width)


def _as_index(lowering: Lowering, numbers: Node, limit: Dim, ignored: int | None = None) -> Node:
    integers = Tensor(g.convert(numbers, INT64), (numbers.rows, numbers.width))
    return g.reshape(lowering.index(integers, limit, ignored), numbers.rows, numbers.width)


def _as_numbers(lowering: Lowering, integers: Tensor, x: Tensor) -> Node:
    """With a row for each row of x."""
    if integers.dtype.kind != "i":
        raise NotLowerable("its indices are not integers")
    return g.convert(lowering.with_rows(integers.matrix(), x.shape[0]), FLOAT64)


def _matrix(array: Host, rows: Dim, width: int) -> Node:
    return g.reshape(g.table(p.Table(array), product([rows, width]), FLOAT64), rows, width)


@rule("hierarchical_sigmoid")
def hierarchical_sigmoid(
    lowering: Lowering,
    record: Any,
    x: Tensor,
    w: Tensor,
    label: Tensor,
    path_table: Tensor | None,
    path_code: Tensor,
    bias: Tensor | None,
) -> Tensor:
    if path_table is None:
        lowering.require_equal(w.shape[0], record.num_classes - 1)
        classes = lowering.with_rows(lowering.index(label, record.num_classes), x.shape[0])
        leaves = g.convert(classes, FLOAT64) + record.num_classes
        children = g.apply("floor", leaves * _matrix(host(_halves, record.depth), 1, record.depth))
        parents = g.apply("floor", children * 0.5)
        nodes, turns = parents - 1, children - parents * 2
    else:
        lowering.require_same_shape(path_table.shape, path_code.shape)
        nodes, codes = (_as_numbers(lowering, path, x) for path in (path_table, path_code))
        ends = running_sum(g.apply("greater", 0, nodes), nodes.rows, nodes.width, 1, False, False)
        nodes = select(g.reshape(ends, nodes.rows, nodes.width), UNUSED, nodes)
        turns = 1 - g.apply("equal", codes, 0)
    scores = _scores(lowering, record, x, w, bias, _as_index(lowering, nodes, w.shape[0], UNUSED))
    scores = select(g.convert(nodes + 1, x.dtype), scores, 0)
    scores = g.apply("raised_to", g.apply("raised_to", scores, -LARGEST_SCORE) * -1, -LARGEST_SCORE)
    losses = g.apply("logistic_loss", scores * -1, g.convert(turns, x.dtype))
    return x.with_node(g.row_sum(losses), (x.shape[0], 1))


def _halves(count: int) -> Array:
    return 0.5 ** np.arange(count)


@rule("nce")
def nce(
    lowering: Lowering,
    record: Any,
    input: Tensor,
    label: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sample_weight: Tensor | None,
    custom_dist_probs: Tensor,
    custom_dist_alias: Tensor,
    custom_dist_alias_probs: Tensor,
) -> tuple[Tensor, Tensor]:
    dtype, rows, count = require_floats(input, sample_weight), input.shape[0], weight.shape[0]
    lowering.require_equal(count, record.num_total_classes)

    def entries(table: Tensor, index: Node) -> Node:
        numbers = table.with_node(stopped(g.convert(table.node, FLOAT64)))
        return _looked_up(lowering, numbers, count, index)

    drawn, chances = _candidates(lowering, record, input)
    if record.has_aliases:
        if custom_dist_alias.dtype.kind != "i":
            raise NotLowerable("its aliases are not integers")
        first = _as_index(lowering, drawn, count)
        is_replaced = g.apply("greater", chances, entries(custom_dist_alias_probs, first))
        drawn = select(is_replaced, entries(custom_dist_alias, first), drawn)
    classes = g.concat([_as_numbers(lowering, label, input), drawn])
    index = _as_index(lowering, classes, count)
    if record.sampler == CUSTOM:
        probability = entries(custom_dist_probs, index)
    elif record.sampler == LOG_UNIFORM:
        inverses = g.apply("div", 1, classes + 1)
        probability = g.apply("log1p", inverses) / math.log(record.num_total_classes)
    else:
        probability = g.constant(1 / record.num_total_classes, FLOAT64)
    log_noise = g.convert(g.apply("log", probability * record.num_neg_samples), dtype)
    signs = g.convert(_matrix(host(record.signs, index.width), 1, index.width), dtype)
    logits = _scores(lowering, record, input, weight, bias, index)
    cost = g.row_sum(g.apply("softplus", (g.apply("softplus", logits * -1) + log_noise) * signs))
    if sample_weight:
        cost *= lowering.with_rows(sample_weight.matrix(len(sample_weight.shape)), rows)
    return Tensor(cost, (rows, 1)), Tensor(index, (rows, index.width))


def _candidates(lowering: Lowering, record: Any, x: Tensor) -> list[Node]:
    """The host draws them, for all steps of a scan at once."""
    rows, is_shared = x.shape[0], lowering.scan is not None and not x.is_stepped
    if not record.seed and (lowering.loop is not None or is_shared):
        raise NotLowerable("it draws anew at each turn of its loop")
    places = places_within_steps(rows) if record.seed else None
    both = host(_draw, record, places or host(np.arange, value_of(rows)), INPUTS, object())
    return [_matrix(host(np.take, both, k, 0), rows, record.num_neg_samples) for k in range(2)]


def _draw(record: Any, places: Array, run: object, use: object) -> Array:
    """`run` and `use` keep it from being shared between runs, and between ops."""
    drawn = np.array(record.candidates(places.max(initial=-1) + 1), FLOAT64)
    return drawn[:, places].reshape(2, -1)
