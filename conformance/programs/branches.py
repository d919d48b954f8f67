"""Statements that take one way or another."""

from dataclasses import replace

from .writer import Matrix, Rows, Writer, is_dense, statement

THRESHOLD = 0.0137
"""Far from any sum that is exact, so that rounding never decides a branch."""


def condition(w: Writer, a: Matrix) -> str:
    if w.uses("data-dependent"):
        return f"L.reduce_sum({a}) {w.choice('>', '<')} {THRESHOLD}"
    if w.counters and w.flag():
        return f"{w.choice(*w.counters)} {w.choice('<', '==', '>=')} {w.constant(1)}"
    return f"{w.feed_count((1, 0, 2))} > {w.constant(w.integer(0, 1))}"


def _branch(w: Writer, a: Matrix, width: int, pair: bool = False) -> str:
    with w.block(f"def {(name := w.name('branch'))}():", "branch"):
        result = w.bounded(w.chain(a), width)
        w.line(f"return {result}, {w.fit(w.other(a), width)} * 0.5" if pair else f"return {result}")
    return name


@statement("cond", nests=True)
def cond(w: Writer, a: Matrix) -> Matrix:
    width, pair = w.width(), w.flag()
    call = f"L.cond({condition(w, a)}, {_branch(w, a, width, pair)}, {_branch(w, a, width, pair)})"
    return w.let(f"L.sums(list({call}))" if pair else call, a, width)


@statement("guarded slope")
def guarded_slope(w: Writer, a: Matrix) -> Matrix:
    """Only an untaken branch, or a loop with no turns, uses a value of infinite slope."""
    steep, never = w.bind("steep", f"L.sqrt({a} - {a})"), f"{w.feed_count((0,))} > {w.constant(0)}"
    if w.flag():
        return w.let(f"L.cond({never}, lambda: {steep} + {a}, lambda: L.tanh({a}))", a)
    out, going = w.let(f"L.assign({a})", a), w.bind("going", never)
    with w.block(f"with L.While({going}).block():", "While"):
        w.line(f"L.assign({out} * {steep}, {out})")
        w.line(f"L.logical_not({going}, out={going})")
    return out


@statement("case", nests=True)
def case(w: Writer, a: Matrix) -> Matrix:
    width = w.width()
    first, second, default = (_branch(w, a, width) for _ in range(3))
    if w.flag():
        call = (
            f"L.switch_case({w.feed_count((1, 0, 2, 3))}, {{1: {first}, 2: {second}}}, {default})"
        )
    else:
        call = f"L.case([({condition(w, a)}, {first}), ({condition(w, a)}, {second})], {default})"
    return w.let(call, a, width)


@statement("Switch", nests=True)
def switch(w: Writer, a: Matrix) -> Matrix:
    out, name = w.let(f"L.assign({a})", a), w.name("switch")
    tests = [w.bind("test", condition(w, a)) for _ in range(w.integer(1, 2))]
    with w.block(f"with L.Switch() as {name}:", "with"):
        for head in [*(f"case({test})" for test in tests), *["default()"] * w.flag()]:
            with w.block(f"with {name}.{head}:", "branch"):
                w.line(f"L.assign({w.bounded(w.chain(w.choice(a, out)), a.width)}, {out})")
    return out


@statement("IfElse", is_dense, nests=True)
def if_else(w: Writer, a: Matrix) -> Matrix:
    width = w.width()
    name = w.bind("choice", f"L.IfElse(L.reduce_sum({a}, 1, keep_dim=True) > {THRESHOLD})")
    inputs = [a, *[w.other(a)] * w.flag()]
    for side in ("true", "false"):
        with w.block(f"with {name}.{side}_block():", "branch"):
            rows = Rows()
            parts = [
                w.let(f"{name}.input({x})", replace(x, rows=rows), stem="part") for x in inputs
            ]
            w.line(f"{name}.output({w.bounded(w.chain(w.join(parts)), width)})")
    return w.let(f"{name}()[0]", a, width)
