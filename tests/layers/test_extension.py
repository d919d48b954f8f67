"""Users' own ops. The example of docs/adding-an-op.md runs with the other pages."""

import inspect
from typing import Literal

import numpy as np
import pytest
from support import lod, started

from reffluid import LoDError, ProgramError, ReffluidError, ShapeError, fluid
from reffluid.core.record import REGISTRY
from reffluid.extension import LoDTensor, VarType, layer, op
from reffluid.fluid import layers as L

ROWS = np.float32([[1], [2], [3]])


@pytest.fixture(autouse=True)
def _forget_new_ops():
    built_in = set(REGISTRY)
    yield
    for added in REGISTRY.keys() - built_in:
        del REGISTRY[added]


class Square:
    def infer(self, x):
        return x

    def forward(self, x):
        return x.with_data(x.data**2)

    def grad(self, x, d_out):
        return 2 * x.data * d_out

    def grad_grad(self, x, d_out, dd_x):
        return 2 * d_out * dd_x, 2 * x.data * dd_x


def added(**methods):
    op("mine")(type("Mine", (Square,), methods))
    return layer("mine")


def source(lod_level=0):
    x = fluid.data("x", [None, 1], lod_level=lod_level)
    x.stop_gradient = False
    return x


def test_gradients_of_two_orders(backend):
    x = source()
    [first] = fluid.gradients(added()(x * 3), x)
    [second] = fluid.gradients(first, x)
    got = started().run(feed={"x": ROWS}, fetch_list=[first, second])
    assert [each.ravel().tolist() for each in got] == [[18, 36, 54], [18, 18, 18]]


def test_in_a_loop_and_in_a_saved_model(backend, tmp_path):
    x, rnn = source(1), L.DynamicRNN()
    with rnn.block():
        rnn.output(added()(rnn.step_input(x) + 1))
    exe = started()
    fluid.io.save_inference_model(str(tmp_path), ["x"], [rnn()], exe)
    program, _, fetches = fluid.io.load_inference_model(str(tmp_path), exe)
    [got] = exe.run(program, {"x": lod(ROWS, [1, 2])}, fetches, return_numpy=False)
    assert (np.ravel(got).tolist(), got.lod()) == ([4, 9, 16], [[0, 1, 3]])


def test_lists_options_attributes_and_several_outputs(backend):
    @op("weighted", "Terms* Shift?", "Total Count", differentiable="Terms")
    class Weighted:
        weights: tuple[float, ...]
        sign: Literal["+", "-"] = "+"

        def infer(self, terms):
            return terms[0], VarType("int64", [1])

        def factors(self):
            return [weight if self.sign == "+" else -weight for weight in self.weights]

        def forward(self, terms, shift):
            total = sum(f * term.data for f, term in zip(self.factors(), terms, strict=True))
            total = total + (shift.data if shift else 0)
            return LoDTensor(total), LoDTensor(np.array([len(terms)]))

        def grad(self, d_total):
            return [factor * d_total for factor in self.factors()]

    weighted, x = layer("weighted"), source()
    assert str(inspect.signature(weighted)) == "(terms, weights, shift=None, sign='+', name=None)"
    total, count = weighted([x, x * 2], [1, 10], sign="-", name="mix")
    assert (total.name, count.shape) == ("mix.tmp_0", (1,))
    got = started().run(feed={"x": ROWS[:1]}, fetch_list=[total, count, fluid.gradients(total, x)])
    assert [each.item() for each in got] == [-21, 2, -21]
    with pytest.raises(ProgramError, match="does not know sign"):
        weighted([x], [1], sign="?")


def test_defining_it_again_replaces_it():
    added()
    out = added(forward=lambda self, x: x)(source())
    assert (started().run(feed={"x": ROWS}, fetch_list=[out])[0] == ROWS).all()


@pytest.mark.parametrize(
    ("define", "text"),
    [
        (lambda: op("relu"), "there is an op relu already"),
        (lambda: op(Square), "cannot be an op's type"),
        (lambda: op("mine", outputs="Out*")(Square), "the outputs cannot be"),
        (lambda: op("mine", differentiable="Y")(Square), "Y is listed as differentiable"),
        (lambda: op("mine")(type("Empty", (), {})), "Empty has no method infer"),
        (lambda: added(grad=lambda self, dout: dout), "Mine.grad asks for dout"),
        (lambda: added(grad=lambda self, x: 2 * x.data), "Mine.grad asks for no output's gradient"),
    ],
)
def test_a_faulty_record_is_refused(define, text):
    with pytest.raises(ProgramError, match=text):
        define()
    assert "mine" not in REGISTRY


@pytest.mark.parametrize(
    ("methods", "error", "text"),
    [
        ({"infer": lambda self, x: x.shape}, ProgramError, "tuple for out, not a VarType"),
        ({"forward": lambda self, x: x.data}, ProgramError, "ndarray for out, not a LoDTensor"),
        ({"forward": lambda self, x: LoDTensor(x.data, ((0, 9),))}, LoDError, "9"),
        ({"forward": lambda self, x: x.data.fill(0)}, ReffluidError, r"(?s)read-only.*fill\(0\)"),
        ({"grad": lambda self, d_out: d_out[:1]}, ShapeError, r"shape \[1, 1\], not \[3, 1\]"),
        ({"grad": lambda self, x, d_out: x}, ProgramError, "gave a LoDTensor as the gradient of x"),
    ],
)
def test_a_faulty_method_is_named(methods, error, text):
    with pytest.raises(error, match=text):
        x = source()
        fetches = fluid.gradients(added(**methods)(x), x)
        started().run(feed={"x": ROWS}, fetch_list=fetches)
