"""Helpers for cases: Fluid programs that check themselves and exit 0 when right.

A case imports `paddle.fluid`, so the same file runs on Fluid 1.8.5 (Python 3.7)
and under `reffluid run`. Its expected values come from NumPy or from finite
differences, never from the executor under test.
"""

import contextlib
import os
import sys

import numpy as np
import paddle.fluid as fluid

PLACE = fluid.CPUPlace()


def lod(rows, *lengths):
    """A LoDTensor of `rows`, with one list of sequence lengths per level."""
    return fluid.create_lod_tensor(np.asarray(rows), [list(level) for level in lengths], PLACE)


def start(seed=0, scale=0.5):
    """Run the startup program, then give each parameter values that NumPy draws."""
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    rng = np.random.RandomState(seed)
    for param in sorted(fluid.default_main_program().all_parameters(), key=lambda p: p.name):
        old = get(param.name)
        put(param.name, rng.uniform(-scale, scale, old.shape).astype(old.dtype))
    return exe


def get(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def put(name, value):
    fluid.global_scope().find_var(name).get_tensor().set(value, PLACE)


def fetch(exe, feed, variables, program=None):
    """Run, and return (array, lengths per level) for each fetched variable."""
    tensors = exe.run(program, feed=feed, fetch_list=variables, return_numpy=False)
    return [(np.array(t), t.recursive_sequence_lengths()) for t in tensors]


def close(got, want, what, tol=1e-4):
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, f"{what}: shape {got.shape}, expected {want.shape}"
    error = np.abs(got.astype("float64") - want).max() if got.size else 0.0
    bound = tol * max(1.0, np.abs(want).max() if want.size else 0.0)
    assert error <= bound, f"{what}: off by {error:.3g} (allowed {bound:.3g})"


def numeric_gradient(f, x, eps=1e-5):
    """Central differences of the scalar function `f`, in float64."""
    x = np.array(x, dtype="float64")
    gradient = np.zeros_like(x)
    for index in np.ndindex(*x.shape):
        kept = x[index]
        x[index] = kept + eps
        high = f(x)
        x[index] = kept - eps
        gradient[index] = (high - f(x)) / (2 * eps)
        x[index] = kept
    return gradient


def check_parameter_gradients(exe, feed, loss, model, names=None, tol=1e-3):
    """Compare `loss` and its gradients with those of `model(params)`, a NumPy function."""
    program = fluid.default_main_program()
    params = {p.name: get(p.name).astype("float64") for p in program.all_parameters()}
    names = sorted(params) if names is None else names
    got = fetch(exe, feed, [loss] + [name + "@GRAD" for name in names])
    close(got[0][0].reshape(()), model(params), "loss", tol)
    for name, (gradient, _) in zip(names, got[1:]):
        want = numeric_gradient(lambda value: model(dict(params, **{name: value})), params[name])
        close(gradient, want, name + "@GRAD", tol)


@contextlib.contextmanager
def clear_error(*mentions):
    """The body must raise a short error that names the case's file and each of `mentions`."""
    try:
        yield
    except Exception as error:
        text = str(error)
        lines = len(text.strip().splitlines())
        assert lines <= 20, f"the message is {lines} lines long"
        for word in (os.path.basename(sys.argv[0]), *mentions):
            assert word in text, f"the message does not mention {word!r}"
    else:
        raise AssertionError("no error was raised")


def check_each_gradient(*examples):
    """Each example is (what, shape, layer, model), where the last two are functions of one tensor.

    All are tried, so that a failure names every one that is wrong.
    """
    wrong = []
    for what, shape, layer, model in examples:
        with fluid.program_guard(fluid.Program(), fluid.Program()):
            w = fluid.layers.create_parameter(shape, "float32", name="w")
            # The second term gives w a gradient even where the layer's own is dropped.
            loss = fluid.layers.reduce_sum(layer(w)) + fluid.layers.reduce_sum(w)
            fluid.backward.append_backward(loss)
            try:
                check_parameter_gradients(
                    start(), {}, loss, lambda p: np.sum(model(p["w"])) + p["w"].sum()
                )
            except AssertionError as error:
                wrong.append(f"{what}: {error}")
    assert not wrong, "; ".join(wrong)
