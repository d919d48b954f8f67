"""Run the C backend on over 2^31 elements: `python tests/large_tensors.py`. It needs 17 GB.

The feed is zeros, which take no memory until they are written, except for its first and last rows.
Those rows' results must be what the reference gives for them alone.
"""

import sys

import numpy as np
from support import fresh_state, reporting

import reffluid
from reffluid import fluid

L = fluid.layers
WIDTH = 1024
ROWS = 2**31 // WIDTH + 8
EDGES = np.r_[0:4, -12:0]


def weights(shape):
    return L.assign(np.cos(np.arange(np.prod(shape), dtype="float32")).reshape(shape))


def weight_gradient(x, edges):
    w = L.create_parameter([WIDTH, 2], "float32", default_initializer=fluid.initializer.Constant(1))
    return fluid.gradients(L.reduce_sum(L.mul(x, w)), w)[0]


CHECKS = {
    "the sum of all": lambda x, edges: L.reduce_sum(x),
    "sums of columns": lambda x, edges: L.reduce_sum(x, 0),
    "sums of rows": lambda x, edges: L.gather(L.reduce_sum(x, 1), edges),
    "a product": lambda x, edges: L.gather(L.mul(x, weights([WIDTH, 3])), edges),
    "a product's gradient": weight_gradient,
    "the largest of one row": lambda x, edges: L.topk(L.reshape(x, [1, -1]), 3)[0],
    "the largest of each row": lambda x, edges: L.gather(L.argmax(x, 1), edges),
    "a map and a softmax, written out": lambda x, edges: L.reduce_sum(L.softmax(L.tanh(x)) * x, 0),
}


def result(check, place, rows):
    """For a feed of these rows: their number is declared, so that one long row is native too."""
    with fresh_state(), reporting() as report:
        x, edges = fluid.data("x", rows.shape), fluid.data("edges", [None], "int64")
        out, exe = check(x, edges), fluid.Executor(place)
        exe.run(fluid.default_startup_program())
        [value] = exe.run(feed={"x": rows, "edges": EDGES % len(rows)}, fetch_list=[out])
    return value, [operator.type for operator in report.fallbacks]


def main():
    few = np.random.default_rng(0).random((len(EDGES), WIDTH), "float32")
    few[-1, -3:] += 5
    many = np.zeros((ROWS, WIDTH), "float32")
    many[EDGES] = few
    failures = 0
    for name, check in CHECKS.items():
        want, _ = result(check, reffluid.ReferencePlace(), few)
        got, fallbacks = result(check, fluid.CPUPlace(), many)
        verdict = "right" if np.allclose(got, want, 1e-4, 1e-4) else "WRONG"
        print(f"{name:36} {verdict}", *(f"but {op} FELL BACK" for op in fallbacks), flush=True)
        failures += verdict != "right" or bool(fallbacks)
    print(f"{len(CHECKS) - failures} of {len(CHECKS)} passed, on {many.size:,} elements")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
