"""While loops, with their state in an array or in variables."""

import contextlib
from collections.abc import Callable, Iterator

from .branches import THRESHOLD
from .writer import Matrix, Writer, statement


def _limit(w: Writer, a: Matrix) -> str:
    turns = (0, 2, 0, 1) if w.uses("zero turns") else (2, 1, 3)
    if w.uses("data-dependent"):
        extra = f'L.cast(L.reduce_sum({a}) > {THRESHOLD}, "int64")'
        name = w.bind("limit", f"{w.constant(min(turns))} + {extra} + {extra}")
        w.line(f"{name}.stop_gradient = True")
        return name
    return w.feed_count(turns) if w.flag() else w.bind("limit", w.constant(w.choice(*turns)))


@contextlib.contextmanager
def counted(w: Writer, a: Matrix, i: str) -> Iterator[Callable[[Matrix], None]]:
    """The block of a While. Its body calls what this yields, with the new state, to move on."""
    limit = _limit(w, a)
    going = w.bind("going", f"L.less_than({i}, {limit})")

    def advance(state: Matrix) -> None:
        by_assign = w.uses("counter moved by assign")
        w.line(f"L.assign({i} + 1, {i})" if by_assign else f"L.increment({i})")
        if w.uses("data-dependent"):
            unsettled = f"L.reduce_sum({state}) > {THRESHOLD}"
            w.line(f"L.logical_and({i} < {limit}, {unsettled}, out={going})")
        else:
            w.line(f"L.less_than({i}, {limit}, cond={going})")

    with w.block(f"with L.While({going}).block():", "While", counter=i):
        yield advance
    if not w.enclosing and w.uses("fetched counters"):
        w.shown.append(i)


def _with_counter(w: Writer, state: Matrix, i: str) -> Matrix:
    if not w.flag():
        return state
    turn = w.bind("turn", f'L.cast({i}, "{w.dtype}")')
    w.line(f"{turn}.stop_gradient = True")
    return w.let(f"{state} * L.cos({turn})", state)


@statement("While", nests=True)
def state_in_an_array(w: Writer, a: Matrix) -> Matrix:
    i = w.bind("i", w.constant(0))
    states = w.bind("states", f"L.array_write({a}, {i})")
    with counted(w, a, i) as advance:
        state = w.let(f"L.array_read({states}, {i})", a, stem="state")
        if w.uses("slots written twice"):
            w.line(f"L.array_write(L.cos({state}), {i}, {states})")
            state = w.let(f"{state} * L.array_read({states}, {i})", a)
        new = w.bounded(w.chain(_with_counter(w, state, i)), a.width)
        advance(new)
        w.line(f"L.array_write({new}, {i}, {states})")
    if not a.rows.levels and w.uses("arrays"):
        stacked = f"L.tensor_array_to_tensor({states}, 0, use_stack=True)[0]"
        return w.let(f"L.reduce_sum({stacked}, 0)", a)
    last = w.choice(i, f"L.array_length({states}) - 1")
    return w.let(f"L.array_read({states}, {last})", a)


@statement("state carried by assign", nests=True)
def state_in_variables(w: Writer, a: Matrix) -> Matrix:
    i, state = w.bind("i", w.constant(0)), w.let(f"L.assign({a})", a)
    total = w.flag() and w.let(f"{a} * 0.0", a)
    with counted(w, a, i) as advance:
        new = w.bounded(w.chain(_with_counter(w, state, i)), a.width)
        if total:
            w.line(f"L.assign({total} + {new} * {state}, {total})")
        w.line(f"L.assign({new}, {state})")
        advance(state)
    return w.let(f"{state} + {total}", a) if total else state


@statement("while_loop", nests=True)
def while_loop(w: Writer, a: Matrix) -> Matrix:
    """With two states, one takes the other's old value, so both must change at the same moment."""
    limit, i, body = _limit(w, a), w.name("i"), w.name("body")
    firsts = [a, *[w.fit(w.other(a), a.width) for _ in range(w.flag())]]
    states = [Matrix(w.name("state"), a.rows, a.width) for _ in firsts]
    arguments = ", ".join([i, *map(str, states)])
    with w.block(f"def {body}({arguments}):", "While", counter=i):
        w.visible += states
        new = w.bounded(w.chain(_with_counter(w, w.join(states), i)), a.width)
        w.line(f"return [{', '.join([f'{i} + 1', *map(str, [new, *states[:-1]])])}]")
    starts = ", ".join([w.constant(0), *(f"L.assign({x})" for x in firsts)])
    ends = w.bind("ends", f"L.while_loop(lambda {arguments}: {i} < {limit}, {body}, [{starts}])")
    return w.let(" - ".join(f"{ends}[{k + 1}]" for k in range(len(states))), a)


@statement("swapped state")
def swapped_state(w: Writer, a: Matrix) -> Matrix:
    """Two variables trade values in each turn, so neither may be overwritten before it is read."""
    first, second = w.let(f"L.assign({a})", a), w.let(f"L.cos({a})", a)
    i, limit = w.bind("i", w.constant(0)), w.feed_count((1, 3, 2))
    going = w.bind("going", f"{i} < {limit}")
    with w.block(f"with L.While({going}).block():", "While", i):
        kept = w.bind("kept", f"L.assign({first})")
        w.line(f"L.assign({second}, {first})")
        w.line(f"L.assign({kept}, {second})")
        w.line(f"L.less_than(L.increment({i}), {limit}, cond={going})")
    return w.let(f"{first} - {second} * 0.5", a)


@statement("arrays of a body")
def array_of_a_body(w: Writer, a: Matrix) -> Matrix:
    """An array that is made in a body starts empty in each turn. This one gets ever shorter."""
    total, i = w.let(f"L.assign({a})", a), w.bind("i", w.constant(0))
    limit = w.feed_count((2, 3, 1))
    going = w.bind("going", f"{i} < {limit}")
    with w.block(f"with L.While({going}).block():", "While", i):
        slot = w.bind("slot", f"{limit} - {i}")
        array = w.bind("array", f"L.array_write(L.tanh({total}), {slot})")
        length = f'L.cast(L.array_length({array}), "{w.dtype}")'
        w.line(f"L.assign(L.array_read({array}, {slot}) * {length} * 0.25, {total})")
        w.line(f"L.less_than(L.increment({i}), {limit}, cond={going})")
    return total
