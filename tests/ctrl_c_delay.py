"""Measure how long Ctrl-C takes to stop a long run: `python tests/ctrl_c_delay.py [BACKEND...]`."""

import os
import signal
import sys
import threading
import time

import numpy as np
from support import fresh_state, lod, started

from reffluid import fluid

L = fluid.layers


def endless_while(rows=1, width=8):
    """Like the others, it gives the result, and a function from a length to a feed."""
    h, i = L.fill_constant([rows, width], "float32", 1), L.fill_constant([1], "int64", 0)
    h.stop_gradient = False
    going = i < (limit := fluid.data("n", [1], "int64"))
    with L.While(going).block():
        L.assign(L.fc(h, width, act="tanh"), h)
        L.less_than(L.increment(i), limit, cond=going)
    return L.mean(h), lambda n: {"n": np.array([n if n < 10 else 2**62])}


def long_scan(width=512):
    rnn = L.DynamicRNN()
    with rnn.block():
        x, h = rnn.step_input(fluid.data("x", [None, 1], lod_level=1)), rnn.memory(shape=[width])
        new = h + x
        for _ in range(4):
            new = L.fc(new, width, param_attr="w", bias_attr="b", act="tanh")
        rnn.update_memory(h, new)
        rnn.output(new)
    return L.mean(rnn()), lambda n: {"x": lod(np.ones((n, 1), "float32"), [n - 1, 1])}


def trained(model):
    loss, feed = model()
    fluid.optimizer.Adam().minimize(loss)
    return loss, feed


MODELS = {
    "While": endless_while,
    "While, 256 x 512 x 512 a turn": lambda: endless_while(256, 512),
    "While, in training": lambda: trained(lambda: endless_while(4, 64)),
    "scan of 30,000 steps": long_scan,
    "the same, in training": lambda: trained(long_scan),
}


def delay(model, after):
    with fresh_state():
        (result, feed), sent = model(), []
        exe = started()
        exe.run(feed=feed(3), fetch_list=[result])

        def interrupt():
            sent.append(time.perf_counter())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Timer(after, interrupt).start()
        try:
            while True:
                exe.run(feed=feed(30_000), fetch_list=[result])
        except KeyboardInterrupt:
            return time.perf_counter() - sent[0]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for backend in sys.argv[1:] or ["reference", "cpu", "opencl"]:
        os.environ["REFFLUID_BACKEND"] = backend
        for name, model in MODELS.items():
            longest = max(delay(model, after) for after in (0.51, 0.84, 1.57))
            print(f"{backend:10} {name:32} {longest:6.2f} s", flush=True)
