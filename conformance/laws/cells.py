"""Each built-in cell equals the same cell written by hand, from its documented layout."""

from dataclasses import replace

from ..programs.cases import draft
from ..programs.recipes import make_recipe
from ..programs.writer import Rows, Writer
from .law import Instance, law, same_results

RECIPE = make_recipe("", others=["empty sequences"])

LSTM = """\
w = L.create_parameter([size, 4 * size], dtype, name="w")
b = L.create_parameter([1, (7 if peepholes else 4) * size], dtype, name="b")
def step(x, h, c):
    biases = L.split(L.reshape(b, [-1]), 7 if peepholes else 4, dim=0)
    gates = L.split(x + L.matmul(h, w), 4, dim=1)
    candidate, keep, forget, show = [gate + bias for gate, bias in zip(gates, biases)]
    if peepholes:
        keep, forget = keep + c * biases[4], forget + c * biases[5]
    c = L.sigmoid(keep) * L.tanh(candidate) + L.sigmoid(forget) * c
    return L.sigmoid(show + c * biases[6] if peepholes else show) * L.tanh(c), c
"""
GRU = """\
w = L.create_parameter([size, 3 * size], dtype, name="w")
b = L.create_parameter([1, 3 * size], dtype, name="b")
def step(x, h):
    for_gates, for_candidate = L.split(L.reshape(w, [-1]), [2 * size * size, size * size], dim=0)
    x_gates, x_candidate = L.split(x + L.reshape(b, [-1]), [2 * size, size], dim=1)
    gates = L.sigmoid(x_gates + L.matmul(h, L.reshape(for_gates, [size, 2 * size])))
    update, reset = L.split(gates, 2, dim=1)
    candidate = L.tanh(x_candidate + L.matmul(reset * h, L.reshape(for_candidate, [size, size])))
    old, new = (update, 1.0 - update) if origin_mode else (1.0 - update, update)
    return [old * h + new * candidate]
"""
LSTM_UNIT = """\
def step(x, h, c):
    gates = L.fc(L.concat([x, h], 1), 4 * size, param_attr="w", bias_attr="b")
    keep, forget, show, candidate = L.split(gates, 4, dim=1)
    c = L.sigmoid(forget + forget_bias) * c + L.sigmoid(keep) * L.tanh(candidate)
    return L.sigmoid(show) * L.tanh(c), c
"""
SCAN = """\
flip = L.sequence_reverse if is_reverse else L.assign
steps, rnn = flip(x), L.DynamicRNN()
with rnn.block():
    element = rnn.step_input(steps)
    memories = [rnn.memory(first, [size], need_reorder=True, dtype=dtype) for first in firsts]
    for memory, new in zip(memories, step(element, *memories)):
        rnn.update_memory(memory, new)
        rnn.output(new)
outputs = [flip(out) for out in (rnn() if len(firsts) > 1 else [rnn()])]
"""


def _same_cell(
    w: Writer, gates: int, states: int, by_hand: str, built_in: str, **options: object
) -> Instance:
    size = w.width()
    x, has_firsts = w.feed(Rows(w.batch, is_fed=True), gates * size), w.flag()
    firsts = ", ".join(str(w.feed(w.batch, size) if has_firsts else None) for _ in range(states))
    w.line(f'x, firsts, size, dtype = {x}, [{firsts}], {size}, "{w.dtype}"')
    for name, value in {"is_reverse": w.flag(), **options}.items():
        w.line(f"{name} = {value}")
    w.line((by_hand + SCAN).rstrip())
    plain = draft(w, ["*outputs"], has_gradients=True)
    source = plain.source.replace(by_hand + SCAN, built_in)
    return same_results(plain.source, replace(plain, source=source))


def _stepped(call: str) -> str:
    return f"def step(x, *states):\n    return {call}\n{SCAN}"


@law(RECIPE)
def dynamic_lstm_by_hand(w: Writer) -> Instance:
    arguments = 'x, 4 * size, *firsts, "w", "b", peepholes, is_reverse, dtype=dtype'
    return _same_cell(w, 4, 2, LSTM, f"outputs = L.dynamic_lstm({arguments})\n", peepholes=w.flag())


@law(RECIPE)
def dynamic_gru_by_hand(w: Writer) -> Instance:
    arguments = 'x, size, "w", "b", is_reverse, h_0=firsts[0], origin_mode=origin_mode'
    built_in = f"outputs = [L.dynamic_gru({arguments})]\n"
    return _same_cell(w, 3, 1, GRU, built_in, origin_mode=w.flag())


@law(RECIPE)
def lstm_unit_by_hand(w: Writer) -> Instance:
    built_in = _stepped('L.lstm_unit(x, *states, forget_bias, "w", "b")')
    return _same_cell(w, 1, 2, LSTM_UNIT, built_in, forget_bias=w.choice(0.0, 1.0))


@law(RECIPE)
def gru_unit_by_hand(w: Writer) -> Instance:
    built_in = _stepped('L.gru_unit(x, *states, 3 * size, "w", "b", origin_mode=origin_mode)[:1]')
    return _same_cell(w, 3, 1, GRU, built_in, origin_mode=w.flag())
