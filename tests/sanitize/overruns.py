"""Faults that only a sanitizer sees, in each kind of memory. As a script, it meets them all."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reffluid import fluid

L = fluid.layers


class Planted(NamedTuple):
    meet: Callable
    file: str
    right: str
    wrong: str
    kernel: str
    """Where it must be reported."""


def past_a_slot_of_the_workspace(x):
    return L.reduce_sum(L.softmax(x))


def past_a_slot_of_a_tensor_array(x):
    index = L.cast(L.reduce_sum(x), "int64")
    return L.array_read(L.array_write(x, index), index)


def past_an_output(x):
    return L.topk(x, 2)[0]


def signed_overflow(x):
    large = L.cast(x + 2.0**62, "int64")
    return large + large


PLANTED = [
    Planted(
        past_a_slot_of_the_workspace,
        "softmax.h",
        "sum_of_lanes(sum), width);",
        "sum_of_lanes(sum), width + 1);",
        "softmax",
    ),
    Planted(
        past_a_slot_of_a_tensor_array,
        "arrays.h",
        "rf_allocate(task->launch, rows * bytes)",
        "rf_allocate(task->launch, rows * bytes - 1)",
        "store_slots",
    ),
    Planted(
        past_an_output,
        "ranking.h",
        "out[k] = x[columns[k]];",
        "out[k + 1] = out[k] = x[columns[k]];",
        "top_values",
    ),
    Planted(
        signed_overflow,
        "integers.h",
        "return (uint64_t)a + b;",
        "return a + b;",
        "exact_map",
    ),
]


if __name__ == "__main__":
    for fault in PLANTED:
        if os.fork() == 0:
            result = fault.meet(fluid.data("x", [None, 6]))
            exe = fluid.Executor(fluid.CPUPlace())
            exe.run(feed={"x": np.zeros((2, 6), "float32")}, fetch_list=[result])
            os._exit(0)
        os.wait()
