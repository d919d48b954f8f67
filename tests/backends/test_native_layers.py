"""Dense layers stay in one plan: within a recurrence, and where inner sizes vary between runs."""

import numpy as np
import pytest
from reffluid_accel.compiler import backend as compiling
from support import BACKENDS, fresh_state, lod, on_backend, reporting

from reffluid import fluid

L = fluid.layers


def weight(*shape):
    return L.create_parameter(shape, "float64")


def attention(x):
    weights = L.softmax(L.matmul(x, x * weight(4), transpose_y=True, alpha=0.5))
    return L.matmul(weights, x)


def two_heads(x):
    heads = L.transpose(L.reshape(x, [0, 0, 2, 2]), [0, 2, 1, 3])
    mixed = L.matmul(L.softmax(L.matmul(heads, heads, transpose_y=True)), heads)
    return L.reshape(L.transpose(mixed, [0, 2, 1, 3]), [0, 0, 4])


def pooled_by_query(x):
    query = L.reduce_max(x, 1, keep_dim=True)
    return x + L.matmul(L.softmax(L.matmul(query, x, transpose_y=True)), x)


def interleaved_scores(x):
    """The products are computed straight into columns, so their elements are not adjacent."""
    both = L.stack([L.matmul(x, side, transpose_y=True) for side in (x, L.sin(x))], -1)
    first, second = L.unstack(both, -1, 2)
    return L.matmul(L.transpose(first, [0, 2, 1]), x) + L.matmul(second, x, transpose_x=True)


def soft_labels(x):
    labels = L.label_smooth(L.softmax(L.cos(x)), epsilon=0.2)
    loss = L.softmax_with_cross_entropy(x, labels, soft_label=True, axis=1)
    return x * loss + L.cross_entropy(L.softmax(x), labels, soft_label=True)


def diagonals(x):
    matrices = L.diag_embed(x, 0, 3, 1)
    matrices.stop_gradient = False
    traces = L.trace(L.matmul(x, x, transpose_y=True), 1, 1, 2)
    return L.elementwise_mul(L.transpose(L.reduce_sum(matrices, 3), [0, 2, 1]), traces, 0) + x


def sorted_columns(x):
    values, indices = L.argsort(x, descending=True)
    values.stop_gradient = False
    return values * L.cast(indices, "float64")


def choices(x):
    first, row = x[:, 0], L.index_select(x, L.assign(np.array([3, 0, 0, 2])), 2)[:, -1]
    best = L.index_sample(row, L.topk(first, 3)[1])
    ids = L.shard_index(L.unsqueeze(L.argmax(first, 1), 1), 4, 2, 1, ignore_value=0)
    mixed = L.addmm(L.dot(first, row), best, weight(3, 4), 0.5, 2.0)
    return L.multiplex([x, L.sin(x)], ids) + L.unsqueeze(mixed, 1)


LAYERS = {
    "rectifiers": lambda x: L.gelu(x) + L.elu(x) * L.swish(x) - L.mish(x) + L.softshrink(x, 0.1),
    "powers": lambda x: L.pow(L.softplus(x), 1.5) + L.elementwise_pow(L.sigmoid(x), x) + x**3,
    "middle axis": lambda x: (x - L.reduce_mean(x, 1, True)) * L.reduce_min(x, [1, 2], True),
    "weights that repeat": lambda x: x * weight(1, 4) + L.reduce_sum(x, 2, True) * weight(4),
    "softmax": lambda x: L.softmax(x, axis=1) + L.l2_normalize(x, 1),
    "running sums": lambda x: L.cumsum(L.softmax(x), -1) * L.cumsum(x, 1, True, True),
    "slices": lambda x: L.concat([x[:, 1:, ::-1], x[:, :1]], 1) * x[:, -1:, 1:2],
    "padding": lambda x: L.pad(x[:, :-1, 1:], [0, 0, 1, 0, 0, 1], 0.5) + L.reverse(x, 1),
    "stacks": lambda x: L.stack(L.unstack(x, 2)[::-1], 2) * L.expand(x[:, :, :2], [1, 1, 2]),
    "split": lambda x: L.concat(L.split(L.concat([x, L.exp(x)], 1), 2, 1), 2)[:, :, 2:6],
    "gram matrix": lambda x: L.matmul(x, L.matmul(x, x, transpose_x=True), transpose_y=True),
    "attention": attention,
    "two heads": two_heads,
    "pooled by query": pooled_by_query,
    "interleaved scores": interleaved_scores,
    "soft labels": soft_labels,
    "rotations": lambda x: L.roll(x, [1, -3], [1, 2]) * L.flip(x, [1]),
    "boxes": lambda x: L.pad_constant_like(x, L.crop_tensor(x, [-1, -1, 2], [0, 1, 1]), 0.5),
    "tiles": lambda x: L.expand_as(x[:, :1, :2], x) * L.kron(x[:, :, 2:], weight(2)),
    "triangles": lambda x: L.bmm(L.tril(L.matmul(x, x, transpose_y=True)), L.triu(x, -1)),
    "diagonals": diagonals,
    "sorting": sorted_columns,
    "cross products": lambda x: L.concat([L.cross(x[:, :, 1:], x[:, :, :3], 2), x[:, :, :1]], 2),
    "long products": lambda x: L.logsumexp(x, 1, True) + L.reduce_prod(x, 2, True) * x,
    "choices": choices,
}
"""Each takes and gives [batch, length, 4], and keeps the items of the batch apart."""

CHAINS = [[name] for name in LAYERS]
CHAINS += np.random.RandomState(0).choice(list(LAYERS), (8, 3)).tolist()


def through(chain, x):
    for name in chain:
        x = L.tanh(LAYERS[name](x))
    return x


def assert_native_and_right(build, feeds, monkeypatch):
    results, decisions, decide = [], [], compiling.decide
    monkeypatch.setattr(compiling, "decide", lambda *all: decisions.append(all) or decide(*all))
    for name in BACKENDS:
        with fresh_state():
            fluid.default_startup_program().random_seed = 1
            out = build()
            pairs = fluid.backward.append_backward(L.mean(L.sin(out)))
            fetches, exe = [out, *(pair[1] for pair in pairs)], on_backend(name, monkeypatch)
            exe.run(fluid.default_startup_program())
            decisions.clear()
            with reporting() as report:
                results.append([exe.run(None, f, fetches, return_numpy=False) for f in feeds])
    assert not report.fallbacks and len(decisions) == 1
    for wanted, given in zip(*results, strict=True):
        for want, got in zip(wanted, given, strict=True):
            np.testing.assert_allclose(np.array(got), np.array(want), 1e-8, 1e-11, strict=True)


@pytest.mark.parametrize("chain", CHAINS, ids=", ".join)
def test_within_a_recurrence(chain, monkeypatch):
    def build():
        x, rnn = fluid.data("x", [None, 2], "float64", 1), L.DynamicRNN()
        with rnn.block():
            step, h = rnn.step_input(x), rnn.memory(shape=[12], dtype="float64")
            new = L.flatten(through(chain, L.reshape(L.fc([step, h], 12), [-1, 3, 4])))
            rnn.update_memory(h, new)
            rnn.output(new)
        return rnn()

    rng = np.random.RandomState(0)
    feeds = [{"x": lod(rng.randn(sum(lengths), 2), lengths)} for lengths in ([3, 0, 5, 1], [2])]
    assert_native_and_right(build, feeds, monkeypatch)


@pytest.mark.parametrize("chain", CHAINS, ids=", ".join)
def test_on_padded_batches_of_any_length(chain, monkeypatch):
    def build():
        return through(chain, L.fc(fluid.data("x", [None, None, 2], "float64"), 4, 2))

    rng = np.random.RandomState(0)
    feeds = [{"x": rng.randn(*shape, 2)} for shape in [(3, 5), (1, 19), (7, 2)]]
    assert_native_and_right(build, feeds, monkeypatch)


def test_labels_that_point_into_a_padded_sequence(monkeypatch):
    def build():
        x = fluid.data("x", [None, None, 2], "float64")
        label, scores = fluid.data("label", [None, 1], "int64"), L.squeeze(L.fc(x, 1, 2), [2])
        return L.softmax_with_cross_entropy(scores * scores, label, ignore_index=1)

    rng = np.random.RandomState(0)
    feeds = [
        {"x": rng.randn(len(labels), length, 2), "label": np.array(labels)[:, None]}
        for length, labels in [(5, [4, 1, 0]), (19, [18]), (2, [1, 0, 1, 0])]
    ]
    assert_native_and_right(build, feeds, monkeypatch)


def sized_by_shape(x, lengths):
    sizes = L.shape(x)
    batch, steps = sizes[0], sizes[1]
    rows = L.tanh(L.matmul(L.reshape(x, [batch * steps, sizes[2]]), weight(2, 6)))
    y = L.matmul(L.reshape(rows, [batch, steps * 2, -1]), weight(3, 1))
    y = L.reshape(y, sizes) * L.expand(weight(1, 1, 2), [batch, steps, 1])
    mask = L.unsqueeze(L.sequence_mask(lengths, steps, "float64"), 2)
    return y * mask + L.fill_constant([L.cast(batch, "int64"), 1, 2], "float64", 0.5)


def masked_gru(x, lengths):
    return L.rnn(L.GRUCell(3, dtype="float64"), x, sequence_length=lengths)[0]


def last_cell_backwards(x, lengths):
    cell = L.LSTMCell(3, dtype="float64")
    return L.rnn(cell, x, sequence_length=lengths, is_reverse=True)[1][1]


def stacked_both_ways(x, lengths):
    return fluid.contrib.layers.basic_lstm(
        x, None, None, 3, 2, lengths, bidirectional=True, dtype="float64"
    )[0]


@pytest.mark.parametrize(
    "model", [sized_by_shape, masked_gru, last_cell_backwards, stacked_both_ways]
)
def test_sizes_that_come_from_a_shape(model, monkeypatch):
    def build():
        return model(fluid.data("x", [None, None, 2], "float64"), fluid.data("n", [None], "int64"))

    rng = np.random.RandomState(0)
    feeds = [
        {"x": rng.randn(len(lengths), steps, 2), "n": np.array(lengths)}
        for steps, lengths in [(5, [4, 0, 5]), (9, [3]), (1, [1, 0, 7, 1])]
    ]
    assert_native_and_right(build, feeds, monkeypatch)


@pytest.mark.parametrize(
    "pick", [lambda x, i: x[i], lambda x, i: x[:, -1 - i, 1:], lambda x, i: x[i, :, i]]
)
def test_a_loop_that_indexes_with_its_counter(pick, monkeypatch):
    def build():
        x = L.fc(fluid.data("x", [None, None, 2], "float64"), 4, 2)
        turns, zero = fluid.data("n", [1], "int64"), L.zeros([1], "int64")
        return L.while_loop(
            lambda i, total: i < turns,
            lambda i, total: [i + 1, L.tanh(total + pick(x, i))],
            [zero, L.sin(pick(x, zero))],
        )[1]

    rng = np.random.RandomState(0)
    feeds = [
        {"x": rng.randn(*shape, 2), "n": np.array([turns])}
        for shape, turns in [((3, 5), 3), ((1, 9), 1), ((7, 4), 0), ((4, 4), 4)]
    ]
    assert_native_and_right(build, feeds, monkeypatch)
