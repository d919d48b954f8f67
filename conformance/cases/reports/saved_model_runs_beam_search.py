"""A While decodes with beam_search over a table of next-word scores, and is saved and loaded.
The loaded model finds the same three best sentences per source as a plain beam search.

The fault to catch is a saved model that has lost a part of the loop. Fluid 1.8.5 passes.
"""

import tempfile

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, lod, put, start
from paddle.fluid import layers

BEAM, STEPS, WORDS = 3, 4, 6
firsts = [1, 4]

first_ids = fluid.data("ids", [None, 1], "int64", lod_level=2)
first_scores = fluid.data("scores", [None, 1], lod_level=2)
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", STEPS)
all_ids, all_scores = layers.array_write(first_ids, i), layers.array_write(first_scores, i)
going = layers.less_than(i, limit)
with layers.While(going).block():
    last_ids, last_scores = layers.array_read(all_ids, i), layers.array_read(all_scores, i)
    best, best_ids = layers.topk(layers.embedding(last_ids, [WORDS, WORDS], param_attr="t"), BEAM)
    totals = layers.elementwise_add(best, layers.reshape(last_scores, [-1]), axis=0)
    ids, scores = layers.beam_search(last_ids, last_scores, best_ids, totals, BEAM, end_id=0)
    layers.increment(i)
    layers.array_write(ids, i, all_ids)
    layers.array_write(scores, i, all_scores)
    layers.less_than(i, limit, cond=going)
outputs = layers.beam_search_decode(all_ids, all_scores, BEAM, end_id=0)

exe = start()
table = np.random.RandomState(16).uniform(-3, 0, (WORDS, WORDS)).astype("float32")
table[:, 0] = -50  # no sentence ends early
put("t", table)
feed = {
    "ids": lod(np.array(firsts, "int64").reshape(2, 1), [1, 1], [1, 1]),
    "scores": lod(np.zeros((2, 1), "float32"), [1, 1], [1, 1]),
}
with tempfile.TemporaryDirectory() as folder:
    fluid.io.save_inference_model(folder, ["ids", "scores"], list(outputs), exe)
    with fluid.scope_guard(fluid.Scope()):
        program, _, targets = fluid.io.load_inference_model(folder, exe)
        (got_ids, lengths), (got_scores, _) = fetch(exe, feed, targets, program)

assert lengths == [[BEAM] * 2, [STEPS + 1] * 2 * BEAM], lengths
for source, first in enumerate(firsts):
    beam = [(0.0, [first])]
    for _ in range(STEPS):
        longer = [(s + table[path[-1], w], [*path, w]) for s, path in beam for w in range(WORDS)]
        beam = sorted(longer, reverse=True)[:BEAM]
    paths = got_ids.reshape(2, BEAM, -1)[source].tolist()
    assert sorted(paths) == sorted(path for _, path in beam), paths
    ends = got_scores.reshape(2, BEAM, -1)[source, :, -1]
    close(np.sort(ends), sorted(s for s, _ in beam), "final scores")
