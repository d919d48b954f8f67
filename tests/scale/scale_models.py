"""Models that grow along one axis. Each takes a size, and gives a result and its feed."""

from collections import namedtuple

import numpy as np

from reffluid import fluid
from reffluid.fluid import layers

WIDTH, WORDS = 8, 50

Model = namedtuple("Model", "axis build size native_factor trains")
MODELS = {}


def model(axis, size, native_factor=1, trains=True):
    """Fast backends need `native_factor` times the size before their work shows."""

    def register(build):
        name = f"{axis}/{build.__name__}"
        MODELS[name] = Model(axis, build, size, native_factor, trains)
        return build

    return register


def ragged(rows, *lengths):
    return fluid.create_lod_tensor(rows, lengths, fluid.CPUPlace())


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def words(lengths, sparse=False):
    """Embedded sequences, their ids, and the feed."""
    ids = fluid.data("ids", [None, 1], "int64", lod_level=1)
    feed = {"ids": ragged(np.arange(sum(lengths))[:, None] % WORDS, lengths)}
    return layers.embedding(ids, [WORDS, WIDTH], is_sparse=sparse), ids, feed


def rows():
    return layers.fc(fluid.data("x", [None, WIDTH]), WIDTH), {"x": noise(4, WIDTH)}


def recur(x, first=None, step=lambda row: row):
    rnn = layers.DynamicRNN()
    with rnn.block():
        row = step(rnn.step_input(x))
        state = rnn.memory(first, [WIDTH])
        new = layers.fc([row, state], WIDTH, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return rnn()


def repeat(turns, body):
    """Run `body(i)` for i from 0 to the variable `turns`."""
    i = layers.fill_constant([1], "int64", 0)
    going = layers.less_than(i, turns)
    with layers.While(going).block():
        body(i)
        layers.increment(i)
        layers.less_than(i, turns, cond=going)


def count(n):
    return fluid.data("n", [1], "int64"), {"n": np.array([n])}


# These two axes differ only in the lengths.


def ragged_model(build):
    def of_length(n):
        return build([n, n // 2, 1])

    def of_batch(n):
        return build([1 + k % 5 for k in range(n)])

    of_length.__name__ = of_batch.__name__ = build.__name__
    model("length", 150, 20)(of_length)
    model("batch", 400, 10)(of_batch)
    return build


@ragged_model
def dynamic_rnn(lengths):
    x, _, feed = words(lengths)
    return recur(x), feed


@ragged_model
def cells(lengths):
    x, _, feed = words(lengths, sparse=True)
    x, _ = layers.dynamic_lstm(layers.fc(x, 4 * WIDTH), 4 * WIDTH)
    return layers.dynamic_gru(layers.fc(x, 3 * WIDTH), WIDTH, is_reverse=True), feed


@ragged_model
def crf(lengths):
    x, ids, feed = words(lengths)
    scores, shared = layers.fc(x, WORDS), fluid.ParamAttr("transitions")
    cost = layers.linear_chain_crf(scores, ids, shared)
    return layers.mean(cost) + layers.mean(layers.crf_decoding(scores, shared).astype("f")), feed


@ragged_model
def sequence_ops(lengths):
    x, _, feed = words(lengths)
    x = layers.sequence_reverse(layers.sequence_conv(x, WIDTH))
    x = x * layers.sequence_softmax(layers.fc(x, 1))
    x = x + layers.sequence_expand(layers.sequence_pool(x, "max"), x)
    x = layers.sequence_unpad(*layers.sequence_pad(x, layers.zeros([1], "float32")))
    return layers.sequence_pool(layers.sequence_concat([x, x]), "average"), feed


@ragged_model
def lookups_in_a_step(lengths):
    _, ids, feed = words(lengths)
    return recur(ids, step=lambda i: layers.embedding(i, [WORDS, 256], is_sparse=True)), feed


@ragged_model
def nested_lod(lengths):
    x = fluid.data("x", [None, WIDTH], lod_level=2)
    feed = {"x": ragged(noise(2 * sum(lengths), WIDTH), lengths, [2] * sum(lengths))}
    return recur(layers.fc(x, WIDTH), step=lambda inner: layers.sequence_pool(inner, "sum")), feed


@model("length", 200, 20)
def static_rnn(n):
    x, rnn = layers.fc(fluid.data("x", [n, 2, WIDTH]), WIDTH, 2), layers.StaticRNN()
    with rnn.step():
        state = rnn.memory(shape=[-1, WIDTH], batch_ref=(row := rnn.step_input(x)))
        new = layers.fc([row, state], WIDTH, act="tanh")
        rnn.update_memory(state, new)
        rnn.step_output(new)
    return rnn(), {"x": noise(n, 2, WIDTH)}


@model("length", 100)
def padded_rnn(n):
    x = fluid.data("x", [None, None, WIDTH])
    return layers.rnn(layers.GRUCell(WIDTH), x)[0], {"x": noise(2, n, WIDTH)}


@model("batch", 300, 10)
def one_long_among_many(n):
    return dynamic_rnn([n // 2, *[1] * (10 * n)])


def search(sources, turns):
    limit, feed = count(turns)
    first_ids = fluid.data("ids", [None, 1], "int64", lod_level=2)
    first_scores = fluid.data("scores", [None, 1], lod_level=2)
    zero = layers.fill_constant([1], "int64", 0)
    all_ids, all_scores = (layers.array_write(x, zero) for x in (first_ids, first_scores))

    def extend(i):
        ids, scores = layers.array_read(all_ids, i), layers.array_read(all_scores, i)
        odds, choices = layers.topk(layers.softmax(layers.embedding(ids, [WORDS, WORDS])), 3)
        totals = layers.lod_reset(layers.elementwise_add(layers.log(odds), scores, axis=0), ids)
        ids, scores = layers.beam_search(ids, scores, choices, totals, 3, end_id=WORDS)
        following = layers.increment(i, in_place=False)
        layers.array_write(ids, following, all_ids)
        layers.array_write(scores, following, all_scores)

    repeat(limit, extend)
    ones = [1] * sources
    feed["ids"] = ragged(np.zeros((sources, 1), np.int64), ones, ones)
    feed["scores"] = ragged(np.zeros((sources, 1), np.float32), ones, ones)
    return layers.beam_search_decode(all_ids, all_scores, 3, WORDS)[1], feed


@model("batch", 200, 5, trains=False)
def beam_search(n):
    return search(n, 4)


@model("turns", 100, 2, trains=False)
def beam_steps(n):
    return search(2, n)


@model("turns", 300, 2)
def accumulator(n):
    (x, feed), (turns, more) = rows(), count(n)
    repeat(turns, lambda i: layers.assign(layers.fc(x, WIDTH, act="tanh"), x))
    return x, feed | more


@model("turns", 200, 2)
def arrays(n):
    (x, feed), (turns, more) = rows(), count(n)
    zero = layers.fill_constant([1], "int64", 0)
    states = layers.array_write(x, zero)

    def turn(i):
        new = layers.tanh(layers.array_read(states, i) + layers.array_read(states, zero))
        layers.array_write(new, layers.increment(i, in_place=False), states)

    repeat(turns, turn)
    return layers.tensor_array_to_tensor(states, axis=0)[0], feed | more


def row_by_row(n, pick):
    x, (turns, feed) = layers.fc(fluid.data("x", [None, WIDTH]), 256), count(n)
    total = layers.reduce_mean(x, 0, keep_dim=True)
    repeat(turns, lambda i: layers.assign(layers.tanh(total + pick(x, i)), total))
    return total, feed | {"x": noise(n, WIDTH)}


@model("turns", 200)
def gathered_rows(n):
    return row_by_row(n, layers.gather)


@model("turns", 200)
def sliced_rows(n):
    return row_by_row(n, lambda x, i: layers.slice(x, [0], [i], [i + 1]))


@model("turns", 100, 2)
def branch_in_a_loop(n):
    (x, feed), (turns, more) = rows(), count(n)

    def turn(i):
        layers.assign(layers.cond(i * 2 < turns, lambda: layers.tanh(x), lambda: x * 0.9), x)

    repeat(turns, turn)
    return x, feed | more


def stacked(n, layer):
    x, feed = rows()
    for _ in range(n):
        x = layer(x)
    return x, feed


@model("ops", 500)
def chain(n):
    return stacked(n, layers.tanh)


@model("ops", 50)
def fc_stack(n):
    return stacked(n, lambda x: x + layers.fc(x, WIDTH, act="tanh"))


@model("ops", 150)
def fan_out_and_sum(n):
    x, feed = rows()
    return layers.sums([layers.tanh(x * float(k)) for k in range(n)]), feed


@model("ops", 100)
def split_and_concat(n):
    x, feed = rows()
    parts = layers.split(layers.fc(x, 2 * n), n, dim=1)
    return layers.concat([layers.tanh(part) for part in parts], axis=1), feed


@model("ops", 60)
def many_heads(n):
    x, feed = rows()
    return layers.sums([layers.mean(layers.fc(x, 2)) for _ in range(n)]), feed


@model("ops", 60)
def unrolled_rnn(n):
    x = layers.fc(fluid.data("x", [None, n, WIDTH]), 64, 2)
    state, weight = x[:, 0], layers.create_parameter([64, 64], "float32")
    for step in range(1, n):
        state = layers.tanh(layers.mul(state, weight) + x[:, step])
    return state, {"x": noise(4, n, WIDTH)}


@model("ops", 100)
def unrolled_arrays(n):
    (x, feed), held = rows(), layers.create_array("float32")
    for k in range(n):
        layers.array_write(x := layers.tanh(x), layers.fill_constant([1], "int64", k), held)
    return layers.tensor_array_to_tensor(held, axis=0)[0], feed


@model("ops", 60)
def changing_lod(n):
    x, _, feed = words([3, 2])
    for _ in range(n):
        x = layers.sequence_reshape(layers.sequence_reshape(layers.tanh(x), WIDTH // 2), WIDTH)
    return x, feed


@model("ops", 60)
def growing_batch(n):
    first, feed = rows()
    x = first
    for _ in range(n):
        x = layers.concat([x[1:], first[:1]])
    return x, feed


@model("ops", 200)
def long_loop_body(n):
    (x, feed), (turns, more) = rows(), count(2)

    def turn(i):
        y = x
        for _ in range(n):
            y = layers.tanh(y)
        layers.assign(y, x)

    repeat(turns, turn)
    return x, feed | more


@model("ops", 30)
def long_step(n):
    (x, _, feed), rnn = words([3, 2]), layers.DynamicRNN()
    with rnn.block():
        new = rnn.step_input(x) + (state := rnn.memory(shape=[WIDTH]))
        for _ in range(n):
            new = layers.fc(new, WIDTH, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    return rnn(), feed


@model("ops", 25)
def many_loops(n):
    (x, feed), (turns, more) = rows(), count(2)
    for _ in range(n):
        total = layers.fill_constant([4, WIDTH], "float32", 0)
        total.stop_gradient = False
        repeat(turns, lambda i, x=x, total=total: layers.assign(layers.tanh(total + x), total))
        x = total
    return x, feed | more


@model("ops", 15)
def many_rnns(n):
    x, _, feed = words([3, 2])
    for _ in range(n):
        x = recur(x, layers.sequence_last_step(x))
    return x, feed


@model("ops", 20)
def many_conds(n):
    def branch(x):
        return layers.cond(layers.mean(x) > 0, lambda: layers.tanh(x), lambda: x * 0.9)

    return stacked(n, branch)


@model("ops", 20)
def many_cases(n):
    (x, feed), (chosen, more) = rows(), count(n - 2)
    return layers.switch_case(chosen, [lambda k=k: x * float(k) for k in range(n)]), feed | more


@model("ops", 30)
def many_fallbacks(n):
    def in_python(x):
        out = x.block.create_var(shape=x.shape)
        return layers.py_func(np.array, x, out, lambda x, out, d_out: d_out)

    return stacked(n, lambda x: in_python(layers.fc(x, WIDTH, act="tanh")))


@model("ops", 40)
def gradient_penalty(n):
    x, feed = rows()
    y = x
    for _ in range(n):
        y = layers.fc(y, WIDTH, act="relu")
    return layers.square(fluid.gradients(y, x)[0]), feed
