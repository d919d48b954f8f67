"""A hand-written GRU's DynamicRNN output is a sequence at build time, so it can be padded.

The fault to catch is an output declared without LoD, which sequence_pad then refuses. Fluid
1.8.5 passes.
"""

from casekit import close, fetch, fluid, get, lod, np, start

L = fluid.layers
WIDTH, HIDDEN, LENGTHS = 3, 4, [2, 4, 1]

x = L.data("x", [WIDTH], lod_level=1)
projected = L.fc(x, 3 * HIDDEN, param_attr="w", bias_attr=False)
rnn = L.DynamicRNN()
with rnn.block():
    step = rnn.step_input(projected, level=0)
    h = rnn.memory(shape=[HIDDEN])
    x_r, x_z, x_n = L.split(step, 3)
    h_r, h_z, h_n = L.split(L.fc(h, 3 * HIDDEN, param_attr="u", bias_attr=False), 3)
    candidate = L.tanh(x_n + L.sigmoid(x_r + h_r) * h_n)
    new_h = candidate + L.sigmoid(x_z + h_z) * (h - candidate)
    rnn.update_memory(h, new_h)
    rnn.output(new_h)
states = rnn()
assert states.lod_level == 1, f"lod_level is {states.lod_level} at build time"
last = L.sequence_last_step(states)
padded, lengths = L.sequence_pad(states, L.assign(np.array([0.0], dtype="float32")))

exe = start()
rows = np.random.RandomState(1).randn(sum(LENGTHS), WIDTH).astype("float32")
got = fetch(exe, {"x": lod(rows, LENGTHS)}, [padded, lengths, last])

want = np.zeros((len(LENGTHS), max(LENGTHS), HIDDEN))
for b, sequence in enumerate(np.split(rows @ get("w"), np.cumsum(LENGTHS)[:-1])):
    state = np.zeros(HIDDEN)
    for t, row in enumerate(sequence):
        a, c = row.reshape(3, HIDDEN), (state @ get("u")).reshape(3, HIDDEN)
        r, z = 1 / (1 + np.exp(-a[:2] - c[:2]))
        n = np.tanh(a[2] + r * c[2])
        want[b, t] = state = n + z * (state - n)
close(got[0][0], want, "padded")
close(got[1][0], LENGTHS, "lengths")
close(got[2][0], want[np.arange(len(LENGTHS)), np.array(LENGTHS) - 1], "last step")
