"""Arithmetic, products, shapes, lookups, softmax and fillers."""

from typing import Any

import numpy as np

from ..kit import L, Maker, Outputs, Variable, fluid, sample

RAGGED = [[2, 0, 3]]


@sample
def activations(m: Maker) -> Outputs:
    x, positive = m.floats(3, lengths=RAGGED), m.floats(2, 3, low=0.5, high=2)
    return [f(x) for f in (L.sigmoid, L.tanh, L.relu, L.exp, L.square, L.abs)] + [
        L.log(positive),
        L.sqrt(positive),
    ]


@sample
def named_layers(m: Maker) -> Outputs:
    x = m.floats(2, 3, low=0.5)
    return [
        L.fc(x, 2, name="a"),
        L.tanh(x, name="b"),
        L.scale(x, 2.0, name="c"),
        L.elementwise_add(x, x, act="relu", name="d"),
        L.mean(x, name="e"),
        L.matmul(x, x, transpose_y=True, name="f"),
        L.mul(x, m.floats(3, 2), name="g"),
        L.reshape(x, [-1], name="h"),
        L.softmax(x, name="i"),
        L.reduce_sum(x, name="j"),
        L.log(x, name="k"),
        L.logical_not(L.less_than(x, x), name="l"),
        L.fc(x, 2),
    ]


@sample
def elementwise(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED, low=0.5, high=2), m.floats(5, 3, low=0.5, high=2)
    kinds = "add", "sub", "mul", "div", "max", "min", "pow"
    return [getattr(L, "elementwise_" + kind)(x, y) for kind in kinds]


@sample
def broadcasting(m: Maker) -> Outputs:
    x = m.floats(2, 3, 4)
    return [
        L.elementwise_add(x, m.floats(4)),
        L.elementwise_mul(x, m.floats(3), axis=1),
        L.elementwise_sub(x, m.floats(2), axis=0, act="tanh"),
        L.elementwise_mul(x, m.floats(4, 1), axis=2),
        L.elementwise_mul(m.floats(3, 1), m.floats(3)),
        L.elementwise_sub(m.floats(3, 4), x),
        L.elementwise_div(x, m.floats(1, low=1, high=2)),
    ]


@sample(no_differences="ties and kinks on purpose")
def ties(m: Maker) -> Outputs:
    x, y = m.given([[0.0, 1.0, 2.0]]), m.given([[0.0, 1.0, 3.0]])
    return L.elementwise_max(x, y), L.elementwise_min(x, y), L.relu(x), L.abs(x)


@sample
def integers(m: Maker) -> Outputs:
    x, y = m.given([-7, 7, -8, 9], "int64"), m.given([2, -2, 2, 4], "int64")
    return (
        x / y,
        x // y,
        x % y,
        x * 3 + 1,
        5 - x,
        x / 2,
        L.cast(m.given([-1.7, 2.9], grad=False), "int32"),
    )


@sample
def operators(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED, low=0.5), m.floats(3, low=0.5)
    return x + y, x - 1.5, 2 - x, x * 0.1, x / 3, -x, x**2, x * x, x / y, x < y, x >= 0.7, x == x


@sample
def operators_line_up_by_rows(m: Maker) -> Outputs:
    x, per_row, fixed = m.floats(4, rows=3), m.floats(rows=3), m.floats(3)
    return x + per_row, per_row * x, fixed - x, m.floats(1) + x


@sample(not_in_fluid="Fluid lines the row up with the batch")
def operator_with_a_row_on_the_left(m: Maker) -> Outputs:
    return m.floats(4) - m.floats(4, rows=3)


@sample
def comparisons(m: Maker) -> Outputs:
    x, y = m.given([0.0, 1.0, 2.0, 0.0], grad=False), m.given([1e-9, 0.5, 3.0, 2e-8], grad=False)
    tests = L.less_than, L.less_equal, L.greater_than, L.greater_equal, L.equal, L.not_equal
    a, b = L.less_than(x, y), L.equal(x, y)
    logic = [L.logical_and(a, b), L.logical_or(a, b), L.logical_xor(a, b), L.logical_not(a)]
    return [test(x, y) for test in tests] + logic + [L.is_empty(x)]


@sample
def scale_and_sum(m: Maker) -> Outputs:
    x, y = m.floats(2, lengths=RAGGED), m.floats(5, 2)
    factor = m.given([1.5], grad=False)
    return L.scale(x, 2.0, 0.5, bias_after_scale=False), L.scale(x, factor), L.sums([x, y, x])


@sample
def fully_connected(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED), m.floats(5, 2, 2)
    return L.fc([x, y], 4, act="tanh"), L.fc(y, 3, num_flatten_dims=2, bias_attr=False)


@sample
def products(m: Maker) -> Outputs:
    a, v = m.floats(2, 3, 4), m.floats(4)
    return [
        L.mul(a, m.floats(2, 2, 5), x_num_col_dims=2, y_num_col_dims=2),
        L.matmul(a, m.floats(4, 2), alpha=0.5),
        L.matmul(a, m.floats(2, 5, 4), transpose_y=True),
        L.matmul(m.floats(3, 2), m.floats(3, 4), transpose_x=True),
        L.matmul(m.floats(3, 4), m.floats(5, 4), transpose_y=True),
        L.matmul(v, v),
        L.matmul(a, v),
        L.matmul(v, m.floats(4, 3)),
    ]


@sample
def reductions(m: Maker) -> Outputs:
    x, y = m.floats(2, 3, lengths=RAGGED), m.floats(2, 3, 4)
    return [
        L.reduce_sum(x, 1),
        L.reduce_sum(x, -1),
        L.reduce_sum(y, [0, -1], keep_dim=True),
        L.reduce_mean(x, 0),
        L.reduce_mean(x, [1, 2]),
        L.reduce_mean(y),
        L.mean(x),
    ]


@sample
def reshapes(m: Maker) -> Outputs:
    x = m.floats(1, 6, lengths=RAGGED)
    return [
        L.reshape(x, [0, 2, -1]),
        L.reshape(x, [-1, 3]),
        L.reshape(x, [-1, 6], act="tanh"),
        L.squeeze(x, [1]),
        L.unsqueeze(x, [1, 4]),
        L.squeeze(m.floats(1, 2, 1), []),
    ]


@sample
def sizes_as_tensors(m: Maker) -> Outputs:
    two, both = m.given([2], "int32"), m.given([3, 2], "int32")
    x = m.floats(2, 3)
    return L.reshape(x, [two, 3]), L.reshape(x, both), L.fill_constant([two, 3], "int64", 7)


@sample
def concat_and_split(m: Maker) -> Outputs:
    x, y = m.floats(4, lengths=RAGGED), m.floats(4, lengths=[[1, 4]])
    joined = [L.concat([x, y]), L.concat([x, y], axis=1)]
    return joined + L.split(x, 2) + L.split(y, [1, -1, 1], 1) + L.split(m.floats(4, 2), 2, 0)


@sample(fluid_wrong={"gradients": "Fluid counts an array that is joined twice double"})
def joining_an_array(m: Maker) -> Outputs:
    array = L.array_write(m.floats(2, 3), L.fill_constant([1], "int64", 0))
    L.array_write(m.floats(2, 3), L.fill_constant([1], "int64", 1), array)
    return L.concat(array, axis=1), L.stack(array, axis=0)


@sample
def embeddings(m: Maker) -> Outputs:
    ids = m.given([[1], [3], [1], [0], [4]], "int64", RAGGED)
    return [
        L.embedding(ids, [5, 3], dtype=m.dtype),
        L.embedding(ids, [5, 3], padding_idx=-1, dtype=m.dtype),
        fluid.embedding(ids, [5, 2], padding_idx=1, dtype=m.dtype),
        L.embedding(ids, [4, 2], padding_idx=4, dtype=m.dtype),
    ]


@sample
def gather(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED)
    return L.gather(x, m.given([4, 0, 4], "int64"), overwrite=False)


@sample
def topk(m: Maker) -> Outputs:
    tied = m.given(m.rng.randint(0, 3, (20, 9)), grad=False)
    return [*L.topk(m.floats(6, lengths=RAGGED), 2), *L.topk(tied, 4), *L.topk(tied, 1)]


@sample(fluid_wrong={"shapes": "Fluid declares one column, whatever k turns out to be"})
def topk_by_tensor(m: Maker) -> Outputs:
    return L.topk(m.floats(2, 5), m.given([3], "int32"))


@sample
def softmax_and_cross_entropy(m: Maker) -> Outputs:
    probabilities = L.softmax(m.floats(4, lengths=RAGGED))
    label = m.given([[1], [0], [2], [3], [2]], "int64")
    return [
        L.softmax(m.floats(2, 3, 2), axis=1),
        L.cross_entropy(probabilities, label),
        L.cross_entropy(probabilities, label, ignore_index=2),
        L.cross_entropy(probabilities, m.floats(5, 4, low=0, grad=False), soft_label=True),
    ]


@sample
def extreme_probabilities(m: Maker) -> Outputs:
    first = m.given([[0]], "int64")
    clipped = L.softmax(m.given([[0.0, 200.0]], grad=False))
    return L.cross_entropy(clipped, first), L.cross_entropy(
        m.given([[0.0, 1.0]], grad=False), first
    )


@sample
def fillers(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, grad=False)
    return [
        L.fill_constant([2], "int64", 2**40 + 1),
        L.fill_constant_batch_size_like(x, [-1, 2], "float32", 1.5),
        L.fill_constant_batch_size_like(x, [3, 1], "int64", 2, input_dim_idx=1, output_dim_idx=1),
        L.zeros_like(x),
        L.ones([2], "int32"),
        L.assign(np.array([[1, 2]], "int32")),
    ]


@sample
def seeded_random(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, grad=False)
    return [
        L.uniform_random([2, 3], min=-0.3, max=2.0, seed=7),
        L.gaussian_random([5], 1.0, 2.0, seed=3),
        L.gaussian_random([3], seed=3, dtype="float64"),
        L.uniform_random_batch_size_like(x, [-1, 2], seed=1),
        L.gaussian_random_batch_size_like(x, [-1, 2], seed=1),
    ]


@sample
def initializers(m: Maker) -> Outputs:
    init = fluid.initializer
    kinds = [
        init.Xavier(seed=1),
        init.Xavier(uniform=False, seed=2),
        init.MSRA(seed=3),
        init.MSRA(uniform=False, fan_in=5, seed=4),
        init.Uniform(0.0, 1.0, 5, diag_num=2, diag_step=3, diag_val=9.0),
        init.Normal(1.0, 0.1, 6),
        init.Constant(0.25),
        init.NumpyArrayInitializer(np.arange(12, dtype="float32").reshape(2, 3, 2)),
    ]
    attrs = [fluid.ParamAttr(initializer=kind, trainable=False) for kind in kinds]
    doubles = L.create_parameter([2, 3], "float64", attr=attrs[0])
    return [doubles] + [L.create_parameter([2, 3, 2], "float32", attr=attr) for attr in attrs]


def _trained(m: Maker, optimizer: Any, is_sparse: bool = False) -> Variable:
    words = L.embedding(m.ints(6, 1, lengths=RAGGED), [6, 3], is_sparse=is_sparse, dtype=m.dtype)
    loss = L.mean(L.square(L.fc(words, 2, param_attr=fluid.ParamAttr(learning_rate=0.5))))
    optimizer.minimize(loss)
    return loss


@sample(steps=3)
def sgd(m: Maker) -> Outputs:
    return _trained(m, fluid.optimizer.SGD(0.3), is_sparse=True)


@sample(steps=3)
def adam(m: Maker) -> Outputs:
    return _trained(m, fluid.optimizer.Adam(0.1, beta1=0.8, beta2=0.9, epsilon=1e-3))
