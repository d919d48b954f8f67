"""Each control construct inside each other, against the same computation in NumPy.

Each construct maps rows [n, WIDTH] to rows, and holds two others, `f` and `g`. It is written twice:
`build` adds its ops, and `model` is plain Python, whose finite differences judge the gradients.
"""

import numpy as np
import pytest
from support import started

from reffluid import fluid
from reffluid.fluid import layers as L

WIDTH, WEIGHTS = 3, 3
STEP = 1e-30j  # a difference along the imaginary axis cancels nothing, so it can be this small


def integer(value):
    return L.fill_constant([1], "int64", value)


class Construct:
    """`v` holds the inputs by name: Variables for `build`, and arrays for `model`."""

    def __init__(self, rng):
        self.weight, self.count = f"w{rng.integers(WEIGHTS)}", f"n{rng.integers(3)}"
        if not isinstance(self, Leaf):
            self.f, self.g = Leaf(rng), Leaf(rng)


class Leaf(Construct):
    def build(self, x, v):
        L.exp(L.matmul(x, v["w0"]))  # unused
        return L.tanh(L.matmul(x, v[self.weight]))

    def model(self, x, v):
        return np.tanh(x @ v[self.weight])


class Cond(Construct):
    def build(self, x, v):
        return L.cond(v[self.count] > 0, lambda: self.f.build(x, v), lambda: x * self.g.build(x, v))

    def model(self, x, v):
        return self.f.model(x, v) if v[self.count] > 0 else x * self.g.model(x, v)


class SwitchCase(Construct):
    def build(self, x, v):
        branches = {2: lambda: self.f.build(x, v), 1: lambda: self.g.build(x, v)}
        return L.switch_case(v[self.count], branches, lambda: x)

    def model(self, x, v):
        return [lambda x, v: x, self.g.model, self.f.model][v[self.count].item()](x, v)


class Switch(Construct):
    def build(self, x, v):
        out = L.assign(x)
        with L.Switch() as switch:
            with switch.case(v[self.count] > 1):
                L.assign(out * self.f.build(out, v), out)
            with switch.case(v[self.count] > 0):
                L.assign(self.g.build(x, v), out)
        return out

    def model(self, x, v):
        if v[self.count] > 1:
            return x * self.f.model(x, v)
        return self.g.model(x, v) if v[self.count] > 0 else x


class IfElse(Construct):
    def build(self, x, v):
        choice = L.IfElse(L.reduce_sum(x, 1, keep_dim=True) > 0.01)
        for block, inner in [(choice.true_block, self.f), (choice.false_block, self.g)]:
            with block():
                choice.output(inner.build(choice.input(x), v))
        return choice()[0]

    def model(self, x, v):
        return np.where(x.sum(1, keepdims=True) > 0.01, self.f.model(x, v), self.g.model(x, v))


class WhileLoop(Construct):
    def build(self, x, v):
        def body(i, a, b):
            return i + 1, self.f.build(a * b + b, v), a

        first = [integer(0), L.assign(x), self.g.build(x, v) + x]
        _, a, b = L.while_loop(lambda i, *_: i < v[self.count], body, first)
        return a - b

    def model(self, x, v):
        a, b = x, self.g.model(x, v) + x
        for _ in range(v[self.count].item()):
            a, b = self.f.model(a * b + b, v), a
        return a - b


class WhileWithArray(Construct):
    def build(self, x, v):
        i = integer(0)
        states, more = L.array_write(x, i), i < v[self.count]
        with L.While(more).block():
            state = L.array_read(states, i)
            L.array_write(self.g.build(state, v), i, states)  # over the slot just read
            L.array_write(self.f.build(state + x, v), L.increment(i), states)
            L.less_than(i, v[self.count], cond=more)
        return L.reduce_sum(L.tensor_array_to_tensor(states, 0, use_stack=True)[0], 0)

    def model(self, x, v):
        states = [x]
        for _ in range(v[self.count].item()):
            states[-1:] = self.g.model(states[-1], v), self.f.model(states[-1] + x, v)
        return sum(states)


class StaticRNN(Construct):
    def build(self, x, v):
        steps, rnn = L.stack([x, self.g.build(x, v)]), L.StaticRNN()
        with rnn.step():
            step, h = rnn.step_input(steps), rnn.memory(x)
            state = self.f.build(step + h, v)
            rnn.update_memory(h, state)
            rnn.output(state * h)
        return L.reduce_sum(rnn(), 0)

    def model(self, x, v):
        h, total = x, 0
        for step in [x, self.g.model(x, v)]:
            state = self.f.model(step + h, v)
            h, total = state, total + state * h
        return total


class DynamicRNN(Construct):
    """A row has a step for each of its first two elements that is positive, so some have none."""

    def build(self, x, v):
        lengths = L.reduce_sum(L.cast(x[:, :2] > 0.01, "int64"), 1)
        steps, rnn = L.sequence_unpad(L.stack([x, self.g.build(x, v)], 1), lengths), L.DynamicRNN()
        with rnn.block():
            step, static = rnn.step_input(steps), rnn.static_input(x)
            h, ones = rnn.memory(x, need_reorder=True), rnn.memory(None, [1], 1, dtype="float64")
            state = self.f.build(step * static + h, v)
            rnn.update_memory(h, state)
            rnn.update_memory(ones, ones)
            rnn.output(state * ones)
        return L.sequence_pool(rnn(), "sum") + x

    def model(self, x, v):
        h, total, lengths = x, x, (x[:, :2] > 0.01).sum(1, keepdims=True)
        for time, step in enumerate([x, self.g.model(x, v)]):
            h = self.f.model(step * x + h, v)
            total = total + h * (time < lengths)
        return total


CONSTRUCTS = [Cond, SwitchCase, Switch, IfElse, WhileLoop, WhileWithArray, StaticRNN, DynamicRNN]


def check(nest, rng):
    floats = {"x": [-1, WIDTH], **{f"w{k}": [WIDTH, WIDTH] for k in range(WEIGHTS)}}
    v = {name: fluid.data(name, shape, "float64") for name, shape in floats.items()}
    for variable in v.values():
        variable.stop_gradient = False
    v |= {f"n{k}": fluid.data(f"n{k}", [1], "int64") for k in range(3)}
    out = nest.build(v["x"], v) + L.matmul(v["x"], L.sums([v[f"w{k}"] for k in range(WEIGHTS)]))
    gradients = fluid.gradients(L.reduce_sum(L.square(out)), [v[name] for name in floats])

    def model(a):
        return nest.model(a["x"], a) + a["x"] @ sum(a[f"w{k}"] for k in range(WEIGHTS))

    exe = started()
    for rows, counts in [(4, [2, 1, 0]), (1, [0, 2, 1]), (3, [1, 0, 2])]:
        feed = {
            name: rng.uniform(-1, 1, (rows if name == "x" else WIDTH, WIDTH)) for name in floats
        }
        feed |= {f"n{k}": np.array([count]) for k, count in enumerate(counts)}
        got, *got_gradients = map(
            np.array, exe.run(None, feed, [out, *gradients], return_numpy=False)
        )
        np.testing.assert_allclose(got, model(feed), rtol=1e-9, atol=1e-12)
        for name, gradient in zip(floats, got_gradients, strict=True):
            direction = rng.standard_normal(gradient.shape)
            rise = (model({**feed, name: feed[name] + STEP * direction}) ** 2).sum()
            want = rise.imag / STEP.imag
            assert (gradient * direction).sum() == pytest.approx(want, rel=1e-8, abs=1e-10), name


@pytest.mark.parametrize("inner", CONSTRUCTS)
@pytest.mark.parametrize("outer", CONSTRUCTS)
def test_each_construct_inside_each_other(outer, inner, backend):
    rng = np.random.default_rng([CONSTRUCTS.index(outer), CONSTRUCTS.index(inner)])
    nest = outer(rng)
    nest.f = inner(rng)
    check(nest, rng)
