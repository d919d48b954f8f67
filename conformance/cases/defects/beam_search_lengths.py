"""The lengths that dynamic_decode returns are those of the sentences that it returns.

Beam search reorders its beams at each step. Fluid 1.8.5 leaves each length in its old slot.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers

END, BEAM = 1, 3


class Bigrams(layers.RNNCell):
    def call(self, ids, state):
        return layers.gather(table, ids), state


table = fluid.data("table", [5, 5], "float32")
decoder = layers.BeamSearchDecoder(Bigrams(), 0, END, BEAM)
ids, _, lengths = layers.dynamic_decode(
    decoder, layers.zeros([1, 1], "float32"), 6, return_length=True
)

exe = casekit.start()
for seed in range(6):
    scores = 2 * np.random.RandomState(seed).randn(5, 5).astype("float32")
    (got_ids, _), (got_lengths, _) = casekit.fetch(exe, {"table": scores}, [ids, lengths])
    sentences = got_ids[0].T.tolist()
    want = [words.index(END) + 1 if END in words else len(words) for words in sentences]
    casekit.close(got_lengths[0], want, f"the lengths of {sentences}")
