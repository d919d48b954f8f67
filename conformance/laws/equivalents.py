"""Two ways of writing one computation give the same values and gradients."""

from dataclasses import replace

from ..programs.cases import draft, write_program
from ..programs.recipes import CONSTRUCTS, EVERYTHING, IN_A_STEP, PLAIN, make_recipe
from ..programs.writer import IDENTITY, UNUSED, Matrix, Rows, Writer
from .law import Instance, law, same_results


def _without(mark: str, w: Writer) -> Instance:
    whole = write_program(w)
    kept = [line for line in whole.source.split("\n") if not line.endswith(mark)]
    return same_results("\n".join(kept), whole)


@law(
    make_recipe("at_the_top", "unused results", CONSTRUCTS, others=EVERYTHING),
    make_recipe("in_a_block", CONSTRUCTS, "unused results", others=EVERYTHING),
    make_recipe("in_a_step", "DynamicRNN", "unused results", focus=["unused step inputs"]),
)
def unused_ops_change_nothing(w: Writer) -> Instance:
    return _without(UNUSED, w)


@law(make_recipe("", "sequence ops", "pad and unpad", others=[*IN_A_STEP, "DynamicRNN"]))
def unpad_undoes_pad(w: Writer) -> Instance:
    return _without(IDENTITY, w)


UNROLLED = """\
states = [first]
for x in inputs:
    states.append(cell(x, states[-1]))
last, total = states[-1], L.sums(states[1:])
"""
_COUNTER = """\
i, turns = L.fill_constant([1], "int64", 0), L.fill_constant([1], "int64", len(inputs))
steps = L.create_array(first.dtype)
for t, x in enumerate(inputs):
    L.array_write(x, L.fill_constant([1], "int64", t), steps)
"""
LOOPS = {
    "while_with_arrays": _COUNTER
    + """\
states, totals = L.array_write(first, i), L.array_write(first * 0.0, i)
going = L.less_than(i, turns)
with L.While(going).block():
    h = cell(L.array_read(steps, i), L.array_read(states, i))
    so_far = L.array_read(totals, i) + h
    L.increment(i)
    L.array_write(h, i, states)
    L.array_write(so_far, i, totals)
    L.less_than(i, turns, cond=going)
last, total = L.array_read(states, i), L.array_read(totals, i)
""",
    "while_with_assign": _COUNTER
    + """\
last, total, going = L.assign(first), first * 0.0, L.less_than(i, turns)
with L.While(going).block():
    L.assign(cell(L.array_read(steps, i), last), last)
    L.assign(total + last, total)
    L.less_than(L.increment(i), turns, cond=going)
""",
    "while_loop": _COUNTER
    + """\
def body(i, h, total):
    h = cell(L.array_read(steps, i), h)
    return [i + 1, h, total + h]
_, last, total = L.while_loop(lambda i, *_: i < turns, body, [i, L.assign(first), first * 0.0])
""",
    "static_rnn": """\
steps, rnn = L.stack(inputs), L.StaticRNN()
with rnn.step():
    x, before = rnn.step_input(steps), rnn.memory(first)
    h = cell(x, before)
    rnn.update_memory(before, h)
    rnn.output(h)
last, total = rnn()[len(inputs) - 1], L.reduce_sum(rnn(), 0)
""",
    "dynamic_rnn": """\
lengths = L.fill_constant_batch_size_like(first, [-1], "int64", len(inputs))
steps, rnn = L.sequence_unpad(L.stack(inputs, 1), lengths), L.DynamicRNN()
with rnn.block():
    x, before = rnn.step_input(steps), rnn.memory(first, need_reorder=True)
    h = cell(x, before)
    rnn.update_memory(before, h)
    rnn.output(h)
last, total = L.sequence_last_step(rnn()), L.sequence_pool(rnn(), "sum")
""",
}
_IN_A_CELL = [*PLAIN, "cell units", "across rows", "overwrites", "cond", "IfElse", "While"]


@law(*(make_recipe(name, "layers", others=_IN_A_CELL) for name in LOOPS))
def loop_equals_its_unrolling(w: Writer) -> Instance:
    width, first = w.width(), w.feed(w.batch)
    inputs = [w.feed(w.batch, width) for _ in range(w.choice(2, 1, 3, 4))]
    with w.block("def cell(x, h):", "While"):
        rows = Rows()
        w.visible += [Matrix("x", rows, width), Matrix("h", rows, first.width)]
        w.line(f"return {w.bounded(w.chain(w.join(w.visible[-2:])), first.width)}")
    w.line(f"first, inputs = L.tanh({first}), [{', '.join(map(str, inputs))}]")
    w.line(UNROLLED.rstrip())
    unrolled = draft(w, ["last", "total"], has_gradients=True)
    looped = unrolled.source.replace(UNROLLED, LOOPS[w.recipe.name])
    return same_results(unrolled.source, replace(unrolled, source=looped))
