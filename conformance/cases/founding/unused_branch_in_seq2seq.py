"""A seq2seq model has one fc whose result nothing uses.

minimize succeeds, the unused parameter gets no gradient and keeps its value, and the
rest trains. A bidirectional dynamic_lstm encodes; a hand-written LSTM cell decodes.

The fault to catch is a backward pass that demands a gradient for the unused result. Fluid 1.8.5
passes.
"""

from casekit import fetch, fluid, get, lod, np, start

L = fluid.layers
VOCAB, SIZE = 7, 8


def ids(name):
    return L.data(name, [1], dtype="int64", lod_level=1)


def encode(words, is_reverse):
    gates = L.fc(words, 4 * SIZE, act="tanh", bias_attr=True)
    return L.dynamic_lstm(gates, 4 * SIZE, is_reverse=is_reverse, use_peepholes=False)[0]


words = L.embedding(ids("source"), [VOCAB, SIZE])
backwards = encode(words, True)
encoded = L.concat([encode(words, False), backwards], axis=1)
L.fc(encoded, SIZE, param_attr="unused", bias_attr=False)
summary = L.sequence_pool(encoded, "last")
boot = L.fc(L.sequence_pool(backwards, "first"), SIZE, bias_attr=False, act="tanh")
target = L.embedding(ids("target"), [VOCAB, SIZE])

rnn = L.DynamicRNN()
zeros = L.fill_constant_batch_size_like(boot, [-1, SIZE], "float32", 0.0)
zeros.stop_gradient = False
with rnn.block():
    word = rnn.step_input(target)
    x = L.concat([rnn.static_input(summary), word], axis=1)
    h, c = rnn.memory(init=boot, need_reorder=True), rnn.memory(init=zeros)
    forget, keep, show = (L.sigmoid(L.fc([h, x], SIZE, bias_attr=True)) for _ in range(3))
    new_c = L.sums([forget * c, keep * L.tanh(L.fc([h, x], SIZE, bias_attr=True))])
    new_h = show * L.tanh(new_c)
    rnn.update_memory(h, new_h)
    rnn.update_memory(c, new_c)
    rnn.output(L.fc(new_h, VOCAB, act="softmax"))
loss = L.mean(L.cross_entropy(rnn(), ids("label")))
_, gradients = fluid.optimizer.Adam(0.03).minimize(loss)
assert "unused" not in [param.name for param, _ in gradients]

source, answer = [[1, 2, 3], [4, 5], [6, 1, 1, 2]], [[3, 2], [5, 4, 4, 6], [2]]
feed = {
    name: lod(np.concatenate(rows).astype("int64")[:, None], [len(r) for r in rows])
    for name, rows in [
        ("source", source),
        ("target", [[0, *r[:-1]] for r in answer]),
        ("label", answer),
    ]
}
exe = start()
before = get("unused")
losses = [fetch(exe, feed, [loss])[0][0].item() for _ in range(80)]
assert losses[-1] < 0.05 < 1.0 < losses[0], f"loss went from {losses[0]:g} to {losses[-1]:g}"
assert np.array_equal(get("unused"), before)
