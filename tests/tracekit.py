"""Small models for the tests of the trace and of its page."""

import numpy as np
from support import ROOT, lod, started

from reffluid import debug, fluid

layers = fluid.layers

EXAMPLE = ROOT / "examples" / "ragged_memory.py"
LENGTHS = [2, 5, 0, 4]


def numbered(*lengths):
    """A feed whose every row holds the number of its outermost sequence, plus one."""
    owners = np.arange(len(lengths[0]))
    for level in lengths:
        owners = np.repeat(owners, level)
    return lod(np.float32(owners + 1)[:, None], *lengths)


def running_sum(x, transform=lambda step: step, init=None):
    rnn = layers.DynamicRNN()
    with rnn.block():
        step = rnn.step_input(x)
        before = rnn.memory(init=init, shape=[1])
        after = before + transform(step)
        rnn.update_memory(before, after)
        rnn.output(after)
    return rnn()


def traced_sum(feed, transform=lambda step: step, name="x"):
    x = fluid.data(name, [None, 1], lod_level=1)
    x.stop_gradient = False
    loss = layers.reduce_sum(running_sum(x, transform))
    fluid.gradients(loss, x)
    return debug.trace(None, {name: feed}, [loss])


def traced_documents():
    """Documents of sentences of words: a DynamicRNN in another."""
    x = fluid.data("x", [None, 1], lod_level=2)
    x.stop_gradient = False
    outer = layers.DynamicRNN()
    with outer.block():
        outer.output(layers.sequence_last_step(running_sum(outer.step_input(x))))
    fluid.gradients(layers.reduce_sum(outer()), x)
    started()
    return debug.trace(feed={"x": numbered([2, 1, 3], [2, 3, 1, 2, 4, 1])})


def with_nan_at_step(step, lengths=LENGTHS):
    """In sequence 1, once it goes through `log`."""
    rows = np.ones((sum(lengths), 1), np.float32)
    rows[lengths[0] + step] = -1
    return lod(rows, lengths)
