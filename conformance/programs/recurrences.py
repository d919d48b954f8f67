"""DynamicRNN and StaticRNN."""

from collections.abc import Sequence
from dataclasses import replace

from .sequences import (
    attend,
    has_sequences,
    pooled,
    row_per_sequence,
    sequence_per_row,
    spread,
)
from .within_rows import embedded
from .writer import UNUSED, Matrix, Rows, Writer, is_dense, statement


@statement("stacked DynamicRNN", lambda w, a: has_sequences(w, a) and not w.loops, nests=True)
@statement("DynamicRNN", lambda w, a: a.rows.levels < 2, nests=True)
def dynamic_rnn(w: Writer, a: Matrix) -> Matrix:
    """Over the sequences of `a`, or else over some for which `a` is a static input."""
    if has_sequences(w, a):
        return _scan(w, a, [row_per_sequence(w, a) for _ in range(w.flag())])
    return pooled(w, _scan(w, sequence_per_row(w, a), [a]))


def _scan(w: Writer, x: Matrix, statics: Sequence[Matrix]) -> Matrix:
    steps = [x, *(w.other(x) for _ in range(w.flag()))]
    ids = w.feed_ids(x.rows) if x.rows.is_fed and w.uses("embeddings") else None
    keys = sequence_per_row(w, row_per_sequence(w, x)) if w.uses("attention") else None
    spare = w.bounded(x, w.width()) if w.uses("unused step inputs") else None
    firsts = [_first_state(w, x) for _ in range(w.choice(1, 0, 1, 2))]
    tally = w.uses("writes from a step") and _tally(w, x)
    rnn, running = w.bind("rnn", "L.DynamicRNN()"), Rows()
    with w.block(f"with {rnn}.block():", "DynamicRNN"):
        parts = [_inside(w, f"{rnn}.step_input({each})", each, running) for each in steps]
        if spare:
            w.line(f"{rnn}.step_input({spare}){UNUSED}")
        if ids:
            step = replace(ids, name=w.bind("word", f"{rnn}.step_input({ids})"), rows=running)
            w.visible.append(step)
            parts.append(embedded(w, step))
        parts += [_inside(w, f"{rnn}.static_input({each})", each, running) for each in statics]
        memories = [_memory(w, rnn, first, running) for first in firsts]
        state = w.join([*memories, *parts] if w.flag() else [*parts, *memories])
        if keys:
            state = attend(w, state, _inside(w, f"{rnn}.static_input({keys})", keys, Rows(running)))
        outputs = _finish_step(w, rnn, w.chain(state), memories)
        if tally:
            w.line(f"L.assign(L.tanh({tally} + L.mean({outputs[0]})), {tally})")
    result = _results(w, rnn, outputs, x.rows)
    return w.let(f"{result} + {tally}", result) if tally else result


def _tally(w: Writer, x: Matrix) -> str:
    return w.bind("tally", f"L.tanh(L.reduce_sum({x}) * 0.0625)")


def _inside(w: Writer, expression: str, outer: Matrix, rows: Rows) -> Matrix:
    return w.let(expression, replace(outer, rows=rows), stem="step")


def _first_state(w: Writer, x: Matrix) -> Matrix | None:
    """None stands for a memory that is filled with a constant."""
    is_filled = w.uses("filled memory in a nested loop") if w.loops else not w.flag()
    return None if is_filled else row_per_sequence(w, x)


def _memory(w: Writer, rnn: str, first: Matrix | None, running: Rows) -> Matrix:
    if first is None:
        width = w.width()
        arguments = f'shape=[{width}], value={w.choice(0.0, 0.25)}, dtype="{w.dtype}"'
    else:
        width, arguments = first.width, f"{first}, need_reorder={not w.uses('rank order')}"
    return w.let(f"{rnn}.memory({arguments})", Matrix("", running, width), stem="memory")


def _finish_step(w: Writer, rnn: str, last: Matrix, memories: Sequence[Matrix]) -> list[Matrix]:
    """Update the memories and name the outputs. A later memory may take an earlier one's value."""
    outputs = [last]
    for number, memory in enumerate(memories):
        way = w.choice("last", "last", "other", "as it is")
        new = last if way == "last" else w.other(last)
        if way == "as it is" and number and memories[0].width == memory.width:
            new = w.choice(memories[0], memory)
        else:
            new = w.bounded(new, memory.width)
            outputs[0] = new if way == "last" and w.flag() else outputs[0]
        w.line(f"{rnn}.update_memory({memory}, {new})")
    outputs += [x for x in [w.other(last) for _ in range(w.flag())] if x.name != outputs[0].name]
    w.line(f"{rnn}.output({', '.join(map(str, outputs))})")
    return outputs


def _results(w: Writer, rnn: str, outputs: Sequence[Matrix], rows: Rows) -> Matrix:
    calls = [f"{rnn}()"] if len(outputs) == 1 else [f"{rnn}()[{k}]" for k in range(len(outputs))]
    made = [w.let(call, replace(x, rows=rows)) for call, x in zip(calls, outputs, strict=True)]
    return made[0] if len(made) > 1 and w.uses("unused results") else w.join(made)


@statement("two LoD levels", lambda w, a: is_dense(w, a) and a.rows.is_fed, nests=True)
def over_documents(w: Writer, a: Matrix) -> Matrix:
    """A step is one sentence of each document, or else one word of each sentence."""
    sentences = Rows(a.rows, is_fed=True)
    words = Rows(sentences, is_fed=True)
    x = embedded(w, w.feed_ids(words)) if w.uses("embeddings") else w.feed(words)
    way = w.choice("sentence to row", "sentence to sentence", "word to word")
    rnn, running = w.bind("rnn", "L.DynamicRNN()"), Rows()
    with w.block(f"with {rnn}.block():", "DynamicRNN"):
        if way == "word to word":
            word = _inside(w, f"{rnn}.step_input({x}, level=1)", x, running)
            memory = _memory(w, rnn, None, running)
            out = new = w.chain(w.join([word, memory]))
        else:
            sentence = _inside(w, f"{rnn}.step_input({x})", x, Rows(running))
            memory = _memory(w, rnn, w.choice(a, None), running)
            out = w.chain(w.join([sentence, spread(w, memory, sentence)]))
            new = w.chain(pooled(w, out))
            out = new if way == "sentence to row" else w.join([out, spread(w, new, out)])
        w.line(f"{rnn}.update_memory({memory}, {w.bounded(new, memory.width)})")
        w.line(f"{rnn}.output({out})")
    result = _results(w, rnn, [out], sentences if way == "sentence to row" else words)
    if not w.enclosing:
        w.shown.append(result.name)
    while result.rows.levels:
        result = pooled(w, result)
    return w.join([result, a])


@statement("StaticRNN", is_dense, nests=True)
def static_rnn(w: Writer, a: Matrix) -> Matrix:
    later = [w.bounded(w.other(a), a.width) for _ in range(w.choice(1, 0, 2))]
    steps = w.bind("steps", f"L.stack([{', '.join(map(str, [a, *later]))}])")
    firsts = [w.other(a) if w.flag() else None for _ in range(w.choice(1, 0, 2))]
    rnn = w.bind("rnn", "L.StaticRNN()")
    with w.block(f"with {rnn}.step():", "StaticRNN"):
        step, memories = _inside(w, f"{rnn}.step_input({steps})", a, a.rows), []
        for first in firsts:
            width = first.width if first else w.width()
            arguments = first or f"shape=[-1, {width}], batch_ref={step}, init_value=0.25"
            memories.append(w.let(f"{rnn}.memory({arguments})", a, width, "memory"))
        outputs = _finish_step(w, rnn, w.chain(w.join([step, *memories])), memories)
    calls = [f"{rnn}()"] if len(outputs) == 1 else [f"{rnn}()[{k}]" for k in range(len(outputs))]
    form = w.choice("L.reduce_sum({}, 0)", f"{{}}[{len(later)}]")
    return w.join([w.let(form.format(call), x) for call, x in zip(calls, outputs, strict=True)])
