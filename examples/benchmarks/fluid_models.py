"""The workloads as users write them in Fluid: `fluid_models.py NAME [SECONDS] [MODE]`.

Runs unchanged on Fluid 1.8.5 and under `reffluid run`. Parameters and batches come from
NumPy, so `results` (the first batch's output, before and after one pass over all batches)
must agree between executors. The mode `cached` passes use_program_cache=True, which makes Fluid
1.8.5 faster where it does not make it fail. The mode `exact` works around its wrong float32 LSTM
gradient, for the sake of `results`.
"""

import sys

import numpy as np
import paddle.fluid as fluid
from sizes import SIZES, all_lengths, report

L = fluid.layers
PLACE = fluid.CPUPlace()
BOTH = (False, True)


def ids(name):
    return L.data(name, [1], dtype="int64", lod_level=1)


def ragged(rows, lengths):
    return fluid.create_lod_tensor(rows, [lengths], PLACE)


def random_ids(rng, limit, lengths):
    return ragged(rng.randint(0, limit, (sum(lengths), 1)).astype("int64"), lengths)


def random_rows(rng, width, lengths):
    return ragged(rng.randn(sum(lengths), width).astype("float32"), lengths)


def translation_feed(vocab):
    return lambda rng, source, target: {
        "source": random_ids(rng, vocab, source),
        "target": random_ids(rng, vocab, target),
        "label": random_ids(rng, vocab, target),
    }


def trained(probabilities, label):
    loss = L.mean(L.cross_entropy(probabilities, label))
    fluid.optimizer.Adam(1e-3).minimize(loss)
    return loss


def gru(width, hidden, classes, **_):
    """A hand-written GRU cell in a DynamicRNN."""
    projected = L.fc(L.data("x", [width], lod_level=1), 3 * hidden, bias_attr=False)
    rnn = L.DynamicRNN()
    with rnn.block():
        x_r, x_z, x_n = L.split(rnn.step_input(projected), 3)
        h = rnn.memory(shape=[hidden])
        h_r, h_z, h_n = L.split(L.fc(h, 3 * hidden, bias_attr=False), 3)
        candidate = L.tanh(x_n + L.sigmoid(x_r + h_r) * h_n)
        new_h = candidate + L.sigmoid(x_z + h_z) * (h - candidate)
        rnn.update_memory(h, new_h)
        rnn.output(new_h)
    probabilities = L.fc(L.sequence_last_step(rnn()), classes, act="softmax")
    label = L.data("label", [1], dtype="int64")
    return trained(probabilities, label), lambda rng, n, _: {
        "x": random_rows(rng, width, n),
        "label": rng.randint(0, classes, (len(n), 1)).astype("int64"),
    }


def seq2seq(width, hidden, vocab, **_):
    """A bidirectional dynamic_lstm encoder, and a decoder with a hand-written LSTM cell."""
    words = L.embedding(ids("source"), [vocab, width])
    forwards, backwards = (
        L.dynamic_lstm(L.fc(words, 4 * hidden), 4 * hidden, is_reverse=r, use_peepholes=False)[0]
        for r in BOTH
    )
    summary = L.sequence_pool(L.concat([forwards, backwards], axis=1), "last")
    boot = L.fc(L.sequence_pool(backwards, "first"), hidden, bias_attr=False, act="tanh")
    target = L.embedding(ids("target"), [vocab, width])
    rnn = L.DynamicRNN()
    with rnn.block():
        word = rnn.step_input(target)
        x = L.concat([rnn.static_input(summary), word], axis=1)
        h, c = rnn.memory(init=boot, need_reorder=True), rnn.memory(shape=[hidden])
        forget, keep, show = (L.sigmoid(L.fc([h, x], hidden)) for _ in range(3))
        new_c = L.sums([forget * c, keep * L.tanh(L.fc([h, x], hidden))])
        new_h = show * L.tanh(new_c)
        rnn.update_memory(h, new_h)
        rnn.update_memory(c, new_c)
        rnn.output(L.fc(new_h, vocab, act="softmax"))
    return trained(rnn(), ids("label")), translation_feed(vocab)


def attention(width, hidden, vocab, **_):
    """A GRU decoder with additive attention over the ragged source at every step."""
    encoded = L.dynamic_gru(L.fc(L.embedding(ids("source"), [vocab, width]), 3 * hidden), hidden)
    all_keys = L.fc(encoded, hidden, bias_attr=False)
    boot = L.sequence_last_step(encoded)
    target = L.embedding(ids("target"), [vocab, width])
    rnn = L.DynamicRNN()
    with rnn.block():
        word = rnn.step_input(target)
        values, keys = rnn.static_input(encoded), rnn.static_input(all_keys)
        h = rnn.memory(init=boot, need_reorder=True)
        query = L.sequence_expand(L.fc(h, hidden, bias_attr=False), keys)
        weights = L.sequence_softmax(L.fc(L.tanh(keys + query), 1, bias_attr=False))
        context = L.sequence_pool(L.elementwise_mul(values, L.reshape(weights, [-1]), 0), "sum")
        new_h, _, _ = L.gru_unit(L.fc([context, word], 3 * hidden, bias_attr=False), h, 3 * hidden)
        rnn.update_memory(h, new_h)
        rnn.output(L.fc(new_h, vocab, act="softmax"))
    return trained(rnn(), ids("label")), translation_feed(vocab)


def nested(width, hidden, rows, **_):
    """A While inside a DynamicRNN scores each row of a table against the state."""
    table = L.create_parameter([rows, width], "float32")
    x = L.data("x", [hidden], lod_level=1)
    rnn = L.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        h = rnn.memory(shape=[hidden])
        new_h = L.tanh(step + L.fc(h, hidden))
        scores = L.create_array("float32")
        i, limit = L.fill_constant([1], "int64", 0), L.fill_constant([1], "int64", rows)
        more = L.less_than(i, limit)
        with L.While(more).block():
            key = L.fc(L.reshape(L.gather(table, i), [-1, width]), hidden)
            L.array_write(L.fc(L.elementwise_mul(key, new_h), 1), i, scores)
            L.increment(i, 1, in_place=True)
            L.less_than(i, limit, cond=more)
        rnn.update_memory(h, new_h)
        rnn.output(L.softmax(L.reshape(L.tensor_array_to_tensor(scores)[0], [-1, rows])))
    return trained(rnn(), ids("label")), lambda rng, n, _: {
        "x": random_rows(rng, hidden, n),
        "label": random_ids(rng, rows, n),
    }


def lstm(width, hidden, vocab, layers, **_):
    """Stacked dynamic_lstm layers over a sparse embedding classify long texts."""
    x = L.embedding(ids("words"), [vocab, width], is_sparse=True)
    for _ in range(layers):
        x, _ = L.dynamic_lstm(L.fc(x, 4 * hidden), 4 * hidden, use_peepholes=False)
    probabilities = L.fc(L.sequence_pool(x, "max"), 2, act="softmax")
    loss = L.mean(L.cross_entropy(probabilities, L.data("label", [1], dtype="int64")))
    fluid.optimizer.SGD(0.01).minimize(loss)
    return loss, lambda rng, n, _: {
        "words": random_ids(rng, vocab, n),
        "label": rng.randint(0, 2, (len(n), 1)).astype("int64"),
    }


def tagger(width, hidden, vocab, tags, **_):
    """Inference on one sentence: two bidirectional GRU layers, then CRF decoding."""
    x = L.embedding(ids("words"), [vocab, width])
    for _ in range(2):
        x = L.concat([L.dynamic_gru(L.fc(x, 3 * hidden), hidden, is_reverse=r) for r in BOTH], 1)
    L.create_parameter([tags + 2, tags], "float32", name="transitions")
    path = L.crf_decoding(L.fc(x, tags), fluid.ParamAttr(name="transitions"))
    return L.reduce_sum(path), lambda rng, n, _: {"words": random_ids(rng, vocab, n)}


def beam(width, hidden, vocab, beam, steps, **_):
    """Inference: a GRU encoder, and beam search with a GRU decoder in a While."""
    encoded = L.dynamic_gru(L.fc(L.embedding(ids("source"), [vocab, width]), 3 * hidden), hidden)
    first_ids = L.data("first_ids", [1], dtype="int64", lod_level=2)
    first_scores = L.data("first_scores", [1], lod_level=2)
    step, limit = L.zeros([1], "int64"), L.fill_constant([1], "int64", steps)
    states = L.array_write(L.sequence_last_step(encoded), step)
    all_ids, all_scores = L.array_write(first_ids, step), L.array_write(first_scores, step)
    going = L.less_than(step, limit)
    with L.While(going).block():
        words, scores = L.array_read(all_ids, step), L.array_read(all_scores, step)
        gates = L.fc(L.embedding(words, [vocab, width]), 3 * hidden, bias_attr=False)
        h, _, _ = L.gru_unit(gates, L.array_read(states, step), 3 * hidden)
        best, best_words = L.topk(L.lod_reset(L.fc(h, vocab, act="softmax"), scores), beam)
        totals = L.elementwise_add(L.log(best), L.reshape(scores, [-1]), axis=0)
        words, scores, parents = L.beam_search(
            words, scores, best_words, totals, beam, end_id=1, return_parent_idx=True
        )
        L.increment(step)
        L.array_write(L.gather(h, parents), step, states)
        L.array_write(words, step, all_ids)
        L.array_write(scores, step, all_scores)
        L.logical_and(L.less_than(step, limit), L.logical_not(L.is_empty(words)), out=going)
    _, scores = L.beam_search_decode(all_ids, all_scores, beam, end_id=1)

    def feed(rng, n, _):
        starts = [[1] * len(n)] * 2
        return {
            "source": random_ids(rng, vocab, n),
            "first_ids": fluid.create_lod_tensor(np.zeros((len(n), 1), "int64"), starts, PLACE),
            "first_scores": fluid.create_lod_tensor(np.zeros((len(n), 1), "f"), starts, PLACE),
        }

    return L.mean(scores), feed


def convnet(side, channels, classes, **_):
    """Three times a 3x3 convolution, batch_norm, relu and max pooling, and then a classifier."""
    x = L.data("images", [channels[0], side, side])
    for filters in channels[1:]:
        x = L.batch_norm(L.conv2d(x, filters, 3, padding=1, bias_attr=False), act="relu")
        x = L.pool2d(x, 2, "max", 2)
    label = L.data("label", [1], dtype="int64")
    return trained(L.fc(x, classes, act="softmax"), label), lambda rng, n, _: {
        "images": rng.randn(len(n), channels[0], side, side).astype("float32"),
        "label": rng.randint(0, classes, (len(n), 1)).astype("int64"),
    }


def classified_by(cell):
    """A classifier of sequences around `cell(rnn, x, hidden)`, which gives a step's output."""

    def model(width, hidden, classes, **_):
        x, rnn = L.data("x", [width], lod_level=1), L.DynamicRNN()
        with rnn.block():
            rnn.output(cell(rnn, rnn.step_input(x), hidden))
        probabilities = L.fc(L.sequence_last_step(rnn()), classes, act="softmax")
        return trained(probabilities, L.data("label", [1], dtype="int64")), lambda rng, n, _: {
            "x": random_rows(rng, width, n),
            "label": rng.randint(0, classes, (len(n), 1)).astype("int64"),
        }

    return model


def lstm_step(rnn, x, hidden, normalised=lambda x: x):
    h, c = rnn.memory(shape=[hidden]), rnn.memory(shape=[hidden])
    keep, forget, show, candidate = L.split(normalised(L.fc([x, h], 4 * hidden)), 4)
    new_c = L.sigmoid(forget) * c + L.sigmoid(keep) * L.tanh(candidate)
    new_h = L.sigmoid(show) * L.tanh(normalised(new_c))
    rnn.update_memory(h, new_h)
    rnn.update_memory(c, new_c)
    return new_h


def layer_norm_lstm(rnn, x, hidden):
    """An LSTM whose gates and cell are layer-normalised."""
    return lstm_step(rnn, x, hidden, L.layer_norm)


def minimal_gated_unit(rnn, x, hidden):
    """A GRU whose one gate both resets and updates."""
    h = rnn.memory(shape=[hidden])
    gate = L.fc([x, h], hidden, act="sigmoid")
    new_h = h + gate * (L.fc([x, gate * h], hidden, act="tanh") - h)
    rnn.update_memory(h, new_h)
    return new_h


def stacked_dropout(rnn, x, hidden):
    """Two LSTM cells with dropout between them. Its seed lets the results be compared."""
    below = lstm_step(rnn, x, hidden)
    dropped = L.dropout(below, 0.3, seed=1, dropout_implementation="upscale_in_train")
    return lstm_step(rnn, dropped, hidden)


MODELS = dict(
    gru=gru, g2p=seq2seq, nmt=seq2seq, attention=attention, nested=nested, lstm=lstm, tagger=tagger
)
MODELS.update(beam=beam, convnet=convnet)
for cell in layer_norm_lstm, minimal_gated_unit, stacked_dropout:
    MODELS[cell.__name__] = MODELS[cell.__name__ + "_odd"] = classified_by(cell)


def lstm_in_float64(x, size, is_reverse=False, use_peepholes=False):
    """`dynamic_lstm` with the same float32 parameters, but with the op itself in float64."""
    name, block = fluid.unique_name.generate("lstm"), x.block
    weight = L.create_parameter([size // 4, size], "float32", name=name + ".w_0")
    bias = L.create_parameter([1, size], "float32", name=name + ".b_0")
    inputs = {"Input": x, "Weight": weight, "Bias": bias}
    slots = "Hidden", "Cell", "BatchGate", "BatchCellPreAct"
    outputs = {slot: block.create_var(name=f"{name}.{slot}", dtype="float64") for slot in slots}
    block.append_op(
        type="lstm",
        inputs={slot: L.cast(variable, "float64") for slot, variable in inputs.items()},
        outputs=outputs,
        attrs={"is_reverse": is_reverse, "use_peepholes": use_peepholes},
    )
    return L.cast(outputs["Hidden"], "float32"), None


def main(name, seconds="3", mode=""):
    if mode == "exact":
        L.dynamic_lstm = lstm_in_float64
    result, draw_feed = MODELS[name](**SIZES[name])
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    rng = np.random.RandomState(1)
    for param in sorted(fluid.default_main_program().all_parameters(), key=lambda p: p.name):
        value = rng.uniform(-0.1, 0.1, param.shape).astype("float32")
        fluid.global_scope().find_var(param.name).get_tensor().set(value, PLACE)
    feeds = [draw_feed(rng, *lengths) for lengths in all_lengths(SIZES[name])]

    def step(k):
        (value,) = exe.run(feed=feeds[k], fetch_list=[result], use_program_cache=mode == "cached")
        return value.item()

    report(name, step, float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
