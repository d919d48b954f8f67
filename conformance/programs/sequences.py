"""Statements over whole sequences, and the ways between sequences and one row for each."""

from dataclasses import replace

from .branches import THRESHOLD
from .writer import IDENTITY, Matrix, Rows, Writer, is_dense, statement

NO_STATES = "None, None"


def has_sequences(w: Writer, a: Matrix) -> bool:
    return a.rows.levels == 1


def pooled(w: Writer, x: Matrix) -> Matrix:
    assert x.rows.parent is not None
    kind = w.choice("sum", "last", "average", "first", "max", "sqrt")
    return w.let(f'L.sequence_pool({x}, "{kind}")', replace(x, rows=x.rows.parent))


def spread(w: Writer, a: Matrix, over: Matrix) -> Matrix:
    """Each row of `a`, once for each row of its sequence in `over`."""
    like = replace(over, width=a.width)
    if w.flag():
        return w.let(f"L.lod_reset(L.sequence_expand({a}, {over}), {over})", like)
    return w.let(f"L.sequence_expand_as({a}, {over})", like)


def row_per_sequence(w: Writer, x: Matrix) -> Matrix:
    rows = x.rows.parent
    assert rows is not None
    if (known := w.seen(rows)) and not w.flag():
        return w.choice(*known)
    return w.feed(rows) if rows.is_fed and not rows.levels else pooled(w, x)


def known_sequences(w: Writer, rows: Rows) -> list[Matrix]:
    every = [*w.source.feeds, *w.visible][::-1]
    return [x for x in every if x.rows.parent is rows and not x.is_ids]


def sequence_per_row(w: Writer, a: Matrix) -> Matrix:
    """Sequences that are fed, or there already, or else cut from `a` to lengths that it decides."""
    if (known := known_sequences(w, a.rows)) and not w.flag():
        return w.choice(*known)
    if a.rows.is_fed:
        return w.feed(Rows(a.rows, is_fed=True))
    signs = f'L.cast(L.slice({a}, [1], [0], [2]) > {THRESHOLD}, "int64")'
    least = "" if w.uses("all sequences empty") else " + 1"
    lengths = w.bind("lengths", f"L.reduce_sum({signs}, 1){least}")
    w.line(f"{lengths}.stop_gradient = True")
    padded = f"L.stack([{a}, L.cos({a}), L.sin({a})], 1)"
    return w.let(f"L.sequence_unpad({padded}, {lengths})", replace(a, rows=Rows(a.rows)))


@statement("sequence ops", has_sequences)
def with_its_summary(w: Writer, a: Matrix) -> Matrix:
    return w.join([a, spread(w, row_per_sequence(w, a), a)])


@statement("sequence ops", has_sequences)
def along_sequences(w: Writer, a: Matrix) -> Matrix:
    if w.flag():
        return w.let(f"{a} * L.sequence_softmax({w.fc([a], 1)})", a)
    return w.let(f"L.sequence_reverse({a})", a)


@statement("pad and unpad", has_sequences)
def pad_and_unpad(w: Writer, a: Matrix) -> Matrix:
    filler = f'L.fill_constant([{w.choice(1, a.width)}], "{w.dtype}", {w.choice(0.0, -7.0)})'
    copy, longest = w.let(f"L.assign({a})", a), w.choice(None, None, 9, 12)
    w.line(f"{copy} = L.sequence_unpad(*L.sequence_pad({copy}, {filler}, {longest})){IDENTITY}")
    return copy


@statement("sequence ops", is_dense, nests=True)
def by_way_of_sequences(w: Writer, a: Matrix) -> Matrix:
    x = sequence_per_row(w, a)
    return pooled(w, w.chain(w.join([x, spread(w, a, x)])))


@statement("attention", lambda w, a: is_dense(w, a) and bool(known_sequences(w, a.rows)))
def attention(w: Writer, a: Matrix) -> Matrix:
    return attend(w, a, w.choice(*known_sequences(w, a.rows)))


def attend(w: Writer, query: Matrix, keys: Matrix) -> Matrix:
    asked = spread(w, w.fit(query, keys.width), keys)
    if w.flag():
        scores = f"L.reduce_mean({keys} * {asked}, 1, keep_dim=True)"
    else:
        mixed = w.join([keys, asked])
        scores = w.fc([w.bounded(mixed, mixed.width)], 1)
    weights = w.let(f"L.sequence_softmax({scores})", keys, 1)
    return w.join([query, pooled(w, w.let(f"{keys} * {weights}", keys))])


@statement("built-in cells", has_sequences)
def dynamic_gru(w: Writer, a: Matrix) -> Matrix:
    size = w.width()
    options = f", h_0={w.fit(row_per_sequence(w, a), size)}" if w.flag() else ""
    options += ", is_reverse=True" * w.flag() + ", origin_mode=True" * w.flag()
    names = f"{w.parameter('gru_w', 3 * size)}, {w.parameter('gru_b', 3 * size)}"
    return w.let(f"L.dynamic_gru({w.fc([a], 3 * size)}, {size}, {names}{options})", a, size)


@statement("built-in cells", has_sequences)
def dynamic_lstm(w: Writer, a: Matrix) -> Matrix:
    size, peepholes = w.width(), w.flag()
    firsts = ", ".join(str(w.fit(row_per_sequence(w, a), size)) for _ in range(2 * w.flag()))
    names = f"{w.parameter('lstm_w', size)}, {w.parameter('lstm_b', size, peepholes)}"
    options = f'{firsts or NO_STATES}, {names}, {peepholes}, {w.flag()}, dtype="{w.dtype}"'
    both = w.bind("lstm", f"L.dynamic_lstm({w.fc([a], 4 * size)}, {4 * size}, {options})")
    return w.let(f"{both}[0]" + f" + {both}[1]" * w.uses("cell states"), a, size)
