"""Launches every OpenCL primitive on small inputs, and prints the names of any that it has missed.

`test_oclgrind.py` runs this under Oclgrind, which is too slow for the whole conformance suite.
"""

import numpy as np
import pyopencl as cl
from reffluid_accel.opencl import OpenCLBackend
from reffluid_accel.opencl.runtime import OpenCLRuntime
from support import fresh_state, workload

import reffluid
from reffluid import fluid
from reffluid.cli import main

L = fluid.layers
CHECKS = """
    recurrence/beam_search_with_ties recurrence/while_with_arrays parameters/conv_pool
    parameters/sequence_conv_pool_and_glu losses/softmax_with_cross_entropy labelling/crf_padded
    labelling/ctc_norm_by_times labelling/chunks_padded optimizers/sparse_adagrad_in_full
    attributes/reductions_that_keep_their_axes selecting/sorting channels/fsp_matrix
"""


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def products():
    """Large tiles with ragged edges, a depth that is cut into parts, few rows, and one column."""
    feed = dict(a=ones(125, 17), b=ones(17, 63), c=ones(3, 260), d=ones(260, 5), e=ones(5, 9))
    a, b, c, d, e = (fluid.data(name, array.shape) for name, array in feed.items())
    return feed, [L.matmul(a, b), L.matmul(c, d), L.fc(e, 21), L.fc(e, 1)]


def odds_and_ends():
    """Two sparse lookups of one table, dropout, and the gradient of the largest elements."""
    ids = fluid.data("ids", [None, 1], "int64")
    both = [L.embedding(ids, [5, 3], is_sparse=True, param_attr="table") for _ in range(2)]
    largest, _ = L.topk(L.dropout(both[0] * L.tanh(both[1]), 0.2, seed=1), 2)
    largest.stop_gradient = False
    loss = L.mean(largest)
    fluid.optimizer.Adagrad(0.1, grad_clip=fluid.clip.GradientClipByValue(1)).minimize(loss)
    return {"ids": np.array([[1], [4], [1]])}, [loss]


def long_sum():
    return {"x": ones(1, 300)}, [L.reduce_sum(fluid.data("x", [1, 300]), dim=1)]


def attention():
    loss, draw = workload("attention", width=3, hidden=5, vocab=7)
    return draw(np.random.RandomState(0), [3, 1, 2], [2, 3, 1]), [loss]


def compare(build, backend):
    results = []
    for each in (reffluid.reference.ReferenceBackend(), backend):
        with fresh_state(), fluid.executor._intercept(lambda _, run, own=each: own.run(run)):
            fluid.default_startup_program().random_seed = 1
            (feed, fetches), exe = build(), fluid.Executor(reffluid.ReferencePlace())
            exe.run(fluid.default_startup_program())
            fetches += fluid.default_main_program().all_parameters()
            results.append(exe.run(feed=feed, fetch_list=fetches))
    for want, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, 1e-3, 1e-4)


if __name__ == "__main__":
    reffluid.install_as_paddle()
    launched, launch = set(), cl.Kernel.__call__

    def noting(kernel, *arguments):
        launched.add(kernel.function_name.removeprefix("run_"))
        return launch(kernel, *arguments)

    cl.Kernel.__call__ = noting
    names = [f"recorded/{name}" for name in CHECKS.split()]
    names += ["program/beam_search/after_the_last_beam", "--examples", "1"]
    assert main(["conform", "--backend", "opencl", "--jobs", "0", "--only", *names]) == 0
    backend = OpenCLBackend()
    for build in (products, odds_and_ends, long_sum, attention):
        compare(build, backend)
    backend.runtime = OpenCLRuntime(backend.runtime.device, modes=["generated"])
    compare(attention, backend)
    print("On", backend.runtime.device.name)
    print("Missed:", *sorted(backend.runtime.library.signatures.keys() - launched))
