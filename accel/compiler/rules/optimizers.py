"""The optimizers. An update is an expression like any other, and so one pass over memory."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import graph as g
from .. import primitives as p
from ..algorithms.updates import ReplaceRows
from ..graph import Node
from ..host import INPUTS, host
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import NotLowerable, Sparse, Symbolic, Tensor
from .sparse import as_dense, listed_rows, merged, squared_norm

Formula = Callable[..., Sequence[Node]]
"""From the gradient, the parameter and its state, to the new parameter and the new state."""


def _updated(
    lowering: Lowering,
    formula: Formula,
    grad: Symbolic,
    *held: Tensor,
    only_listed_rows: bool = False,
) -> list[Tensor]:
    """`held` is the parameter and its state. `only_listed_rows` matters if `grad` is sparse."""
    param = held[0]
    if only_listed_rows and isinstance(grad, Sparse):
        tables = [x.matrix() for x in _beside(lowering, *held, grad.table)[:-1]]
        index, gradient = merged(grad)
        rows = formula(gradient, *(g.gather(table, index) for table in tables))
        new = [old.like(ReplaceRows(), x, index, old) for x, old in zip(rows, tables, strict=True)]
    else:
        *olds, gradient = (x.node for x in _beside(lowering, *held, as_dense(grad)))
        new = list(formula(gradient, *olds))
    return [Tensor(node, param.shape) for node in new]


def _beside(lowering: Lowering, param: Tensor, *others: Tensor) -> list[Tensor]:
    """Tensors of the parameter's shape and dtype, laid out like it."""
    require_floats(param, *others)
    require_whole_batch(param, *others)
    for other in others:
        lowering.require_same_shape(param.shape, other.shape)
    nodes = (g.reshape(x.node, param.node.rows, param.node.width) for x in (param, *others))
    return [Tensor(node, param.shape) for node in nodes]


def _number(lowering: Lowering, x: Tensor, param: Tensor) -> Node:
    require_floats(x)
    return g.convert(lowering.with_rows(x.matrix(len(x.shape)), 1), require_floats(param))


def _blend(keep: float, average: Node, newest: Node) -> Node:
    return average * keep + newest * (1 - keep)


def _root(x: Node) -> Node:
    return g.apply("sqrt", x)


def _if_both_positive(a: Node, b: Node, value: Node) -> Node:
    """Otherwise 1."""
    return select(g.apply("greater", a, 0) * g.apply("greater", b, 0), value, 1)


@rule("sgd", as_is="grad")
def sgd(lowering: Lowering, param: Tensor, grad: Symbolic, learning_rate: Tensor) -> Tensor:
    step = _number(lowering, learning_rate, param) * -1
    if not isinstance(grad, Sparse) or not grad.parts:
        return _updated(lowering, lambda d, old: [d * step + old], grad, param)[0]
    table, (index, rows) = _beside(lowering, param, grad.table)[0].matrix(), listed_rows(grad)
    return Tensor(g.scatter_add(rows * step, index, table.rows, onto=table), param.shape)


@rule("momentum", as_is="grad")
def momentum(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    velocity: Tensor,
) -> list[Tensor]:
    step = _number(lowering, learning_rate, param) * -1

    def formula(d: Node, old: Node, v: Node) -> Sequence[Node]:
        v = v * record.mu + d
        return (v * record.mu + d if record.use_nesterov else v) * step + old, v

    return _updated(lowering, formula, grad, param, velocity)


@rule("lars_momentum", as_is="grad")
def lars_momentum(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    velocity: Tensor,
) -> list[Tensor]:
    rate, decay = _number(lowering, learning_rate, param), record.lars_weight_decay

    def formula(d: Node, old: Node, v: Node) -> Sequence[Node]:
        size, slope = _root(squared_norm(old)), _root(squared_norm(d))
        trust = _if_both_positive(size, slope, size * record.lars_coeff / (size * decay + slope))
        v = v * record.mu + (old * decay + d) * (rate * trust)
        return old - v, v

    return _updated(lowering, formula, grad, param, velocity)


@rule("adagrad", "decayed_adagrad", as_is="grad")
def adagrad(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment: Tensor,
) -> list[Tensor]:
    rate, decay = _number(lowering, learning_rate, param), getattr(record, "decay", None)

    def formula(d: Node, old: Node, total: Node) -> Sequence[Node]:
        total = d * d + total if decay is None else _blend(decay, total, d * d)
        return old - d * rate / (_root(total) + record.epsilon), total

    others_stay = decay is None and record.epsilon > 0
    return _updated(lowering, formula, grad, param, moment, only_listed_rows=others_stay)


@rule("adadelta", as_is="grad")
def adadelta(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    avg_squared_grad: Tensor,
    avg_squared_update: Tensor,
) -> list[Tensor]:
    def formula(d: Node, old: Node, squares: Node, updates: Node) -> Sequence[Node]:
        squares = _blend(record.rho, squares, d * d)

        def step(updates: Node) -> Node:
            return _root((updates + record.epsilon) / (squares + record.epsilon)) * d

        first = step(updates)
        updates = _blend(record.rho, updates, first * first)
        return old - step(updates), squares, updates

    return _updated(lowering, formula, grad, param, avg_squared_grad, avg_squared_update)


@rule("rmsprop", as_is="grad")
def rmsprop(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment: Tensor,
    mean_square: Tensor,
    mean_grad: Tensor,
) -> list[Tensor]:
    rate = _number(lowering, learning_rate, param)

    def formula(d: Node, old: Node, step: Node, square: Node, mean: Node) -> Sequence[Node]:
        variance = square = _blend(record.decay, square, d * d)
        if record.centered:
            mean = _blend(record.decay, mean, d)
            variance = square - mean * mean
        step = step * record.momentum + d * rate / _root(variance + record.epsilon)
        return old - step, step, square, mean

    return _updated(lowering, formula, grad, param, moment, mean_square, mean_grad)


def _moments(record: Any, d: Node, m: Node, v: Node) -> tuple[Node, Node, Node]:
    """Adam's direction, and its two new moments."""
    m, v = _blend(record.beta1, m, d), v * record.beta2 + d * (1 - record.beta2) * d
    return m / (_root(v) + record.epsilon), m, v


@rule("adam", as_is="grad")
def adam(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
) -> list[Tensor]:
    rate, power1, power2 = (
        _number(lowering, x, param) for x in (learning_rate, beta1_pow, beta2_pow)
    )
    step = rate * _root(1 - power2) / (power1 - 1)

    def formula(d: Node, old: Node, m: Node, v: Node) -> Sequence[Node]:
        direction, m, v = _moments(record, d, m, v)
        return direction * step + old, m, v

    held = param, moment1, moment2
    return [
        *_updated(lowering, formula, grad, *held, only_listed_rows=record.lazy_mode),
        Tensor(power1 * record.beta1, beta1_pow.shape),
        Tensor(power2 * record.beta2, beta2_pow.shape),
    ]


@rule("adamax", as_is="grad")
def adamax(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
) -> list[Tensor]:
    step = _number(lowering, learning_rate, param) / (_number(lowering, beta1_pow, param) - 1)

    def formula(d: Node, old: Node, m: Node, largest: Node) -> Sequence[Node]:
        m = _blend(record.beta1, m, d)
        largest = g.apply("max", largest * record.beta2 + record.epsilon, g.apply("abs", d))
        return m / largest * step + old, m, largest

    return _updated(lowering, formula, grad, param, moment, inf_norm)


@rule("lamb", as_is="grad")
def lamb(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
) -> list[Tensor]:
    rate = _number(lowering, learning_rate, param)
    for unused in beta1_pow, beta2_pow:
        lowering.require_equal(unused.shape[0], 1)

    def formula(d: Node, old: Node, m: Node, v: Node) -> Sequence[Node]:
        direction, m, v = _moments(record, d, m, v)
        direction = old * record.weight_decay + direction
        size, length = _root(squared_norm(old)), _root(squared_norm(direction))
        return old - direction * (rate * _if_both_positive(size, length, size / length)), m, v

    return _updated(lowering, formula, grad, param, moment1, moment2)


@rule("ftrl", as_is="grad")
def ftrl(
    lowering: Lowering,
    record: Any,
    param: Tensor,
    grad: Symbolic,
    learning_rate: Tensor,
    squared_accumulator: Tensor,
    linear_accumulator: Tensor,
) -> list[Tensor]:
    rate = _number(lowering, learning_rate, param)

    def power(x: Node) -> Node:
        return _root(x) if record.lr_power == -0.5 else g.apply("pow", x, -record.lr_power)

    def formula(d: Node, old: Node, before: Node, linear: Node) -> Sequence[Node]:
        squared = d * d + before
        weight = power(squared)
        linear = linear + d + (power(before) - weight) / rate * old
        shrunk = (g.apply("sign", linear) * record.l1 - linear) / (weight / rate + 2 * record.l2)
        is_small = g.apply("greater_equal", record.l1, g.apply("abs", linear))
        return select(is_small, 0, shrunk), squared, linear

    return _updated(lowering, formula, grad, param, squared_accumulator, linear_accumulator)


@rule("dpsgd", as_is="grad")
def dpsgd(
    lowering: Lowering, record: Any, param: Tensor, grad: Symbolic, learning_rate: Tensor
) -> Tensor:
    if not record.seed and (lowering.loop or lowering.scan):
        raise NotLowerable("it draws anew at each turn of its loop")
    rate = _number(lowering, learning_rate, param)
    noise = g.table(p.Table(host(_noise, record, rate.dtype, INPUTS, object())), 1, rate.dtype)

    def formula(d: Node, old: Node) -> Sequence[Node]:
        excess = g.apply("max", _root(squared_norm(d)) / record.clip, 1)
        return [old - (d / excess + noise) * rate]

    return _updated(lowering, formula, grad, param)[0]


def _noise(record: Any, dtype: Any, run: object, use: object) -> Any:
    """`run` and `use` keep it from being shared between runs, and between ops."""
    return record.noise(dtype)
