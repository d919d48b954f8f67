"""Tensor arrays, apart from those that hold a loop's state."""

from .loops import counted
from .writer import Matrix, Writer, is_dense, statement


@statement("arrays")
def slots(w: Writer, a: Matrix) -> Matrix:
    array = w.bind("array", f'L.create_array("{w.dtype}")')
    order = w.choice((0, 1), (1, 0), (0, 1, 2), (2, 0, 1))
    for slot in order:
        value = a if slot == order[-1] else w.bounded(w.other(a), a.width)
        if w.uses("slots written twice"):
            w.line(f"L.array_write(L.cos({a}), {w.constant(slot)}, {array})")
        w.line(f"L.array_write({value}, {w.constant(slot)}, {array})")
    if w.uses("unread slots"):
        last = len(order) - 1
        index = w.feed_count(range(last, -1, -1)) if w.flag() else w.constant(last)
        return w.let(f"{a} + L.array_read({array}, {index})", a)
    if is_dense(w, a) and w.flag():
        whole = w.bind("whole", f"L.tensor_array_to_tensor({array}, 1)[0]")
        return w.let(f"L.reshape({whole}, [-1, {len(order) * a.width}])", a, len(order) * a.width)
    reads = ", ".join(f"L.array_read({array}, {w.constant(slot)})" for slot in sorted(order))
    return w.let(f"L.sums([{reads}])", a)


@statement("arrays", nests=True)
def filled_and_read_back(w: Writer, a: Matrix) -> Matrix:
    """One loop fills an array, and another reads it from its end."""
    i = w.bind("i", w.constant(0))
    array = w.bind("array", f"L.array_write({a}, {i})")
    with counted(w, a, i) as advance:
        new = w.bounded(w.chain(a), a.width)
        advance(new)
        w.line(f"L.array_write({new}, {i}, {array})")
    j, size = w.bind("i", w.constant(0)), w.bind("size", f"L.array_length({array})")
    sums, going = w.bind("sums", f"L.array_write({a}, {j})"), w.bind("going", f"{j} < {size}")
    with w.block(f"with L.While({going}).block():", "While", counter=j):
        item = f"L.array_read({array}, {size} - {j} - 1)"
        total = w.let(f"L.tanh(L.array_read({sums}, {j})) + {item}", a)
        w.line(f"L.array_write({total}, L.increment({j}), {sums})")
        w.line(f"L.less_than({j}, {size}, cond={going})")
    return w.let(f"L.array_read({sums}, {j})", a)
