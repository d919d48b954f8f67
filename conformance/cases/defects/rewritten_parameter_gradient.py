"""The gradient of a parameter that is rewritten from itself is the derivative by its first value.

Fluid 1.8.5 gives 20 for 15 after an assign, and 0 after a loop or a branch that is not taken.
"""

import casekit
import paddle.fluid as fluid
from paddle.fluid import layers


def incremented(w):
    return layers.increment(w) * 5


def tripled(w):
    layers.assign(w * 3, w)
    return w * 5


def read_between(w):
    first = w * w
    layers.assign(w * 3, w)
    second = w * 7
    layers.assign(w * w, w)
    return first + second + w


def in_a_loop(w):
    def body(i):
        layers.assign(w * 3, w)
        return [i + 1]

    layers.while_loop(lambda i: i < 2, body, [layers.fill_constant([1], "int64", 0)])
    return w * 5


def in_a_branch(w, taken):
    def triple():
        layers.assign(w * 3, w)

    layers.cond(layers.fill_constant([1], "bool", taken), triple)
    return w * 5


EXAMPLES = [
    ("increment", incremented, lambda w: (w + 1) * 5),
    ("assign", tripled, lambda w: w * 15),
    ("read between", read_between, lambda w: 10 * w * w + 21 * w),
    ("loop", in_a_loop, lambda w: w * 45),
    ("branch taken", lambda w: in_a_branch(w, True), lambda w: w * 15),
    ("branch not taken", lambda w: in_a_branch(w, False), lambda w: w * 5),
]
for what, layer, model in EXAMPLES:
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        loss = layers.reduce_sum(layer(layers.create_parameter([1], "float64", name="w")))
        fluid.backward.append_backward(loss)
        exe = casekit.start()
        want = casekit.numeric_gradient(lambda w, model=model: model(w).sum(), casekit.get("w"))
        [(got, _)] = casekit.fetch(exe, {}, ["w@GRAD"])
        casekit.close(got, want, what)
