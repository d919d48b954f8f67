"""Statements in which each row of the result depends on the same row of the inputs alone."""

from dataclasses import replace

from .writer import CLASSES, UNUSED, Matrix, Writer, is_dense, statement


@statement("layers")
def activation(w: Writer, a: Matrix) -> Matrix:
    forms = ["L.tanh({})", "L.sigmoid({})", "L.relu({})", "L.softmax({})", "L.assign({})"]
    forms += ["{} * 0.5 + 0.25", "1.0 - {}", "L.square(L.tanh({}))", "L.softsign({})"]
    return w.let(w.choice(*forms).format(a), a)


@statement("layers")
def projection(w: Writer, a: Matrix) -> Matrix:
    width = w.width()
    return w.let(w.fc([a], width, w.choice("", "tanh", "sigmoid", "relu")), a, width)


@statement("layers")
def arithmetic(w: Writer, a: Matrix) -> Matrix:
    forms = ["{} + {}", "{} - {}", "{} * L.tanh({})", "{} / (L.sigmoid({}) + 0.5)"]
    forms += ["L.elementwise_max({}, {} * 0.5 + 0.0625)", "L.sums([{0}, {1}, {0}])"]
    return w.let(w.choice(*forms).format(a, w.fit(w.other(a), a.width)), a)


@statement("layers")
def joined(w: Writer, a: Matrix) -> Matrix:
    return w.join([a, *(w.other(a) for _ in range(w.integer(1, 2)))])


@statement("layers")
def gated(w: Writer, a: Matrix) -> Matrix:
    """Several products of one input."""
    width = w.width()
    gate = w.let(w.fc([a], width, "sigmoid"), a, width)
    return w.let(f"{gate} * {w.fc([a], width, 'tanh')}", gate)


@statement("layers")
def columns(w: Writer, a: Matrix) -> Matrix:
    if a.width > 1 and w.flag():
        start = w.integer(0, 1)
        return w.let(f"L.slice({a}, [1], [{start}], [{start + a.width - 1}])", a, a.width - 1)
    width = w.width()
    parts = w.bind("parts", f"L.split({w.fc([a], 3 * width)}, 3, dim=1)")
    return w.let(f"{parts}[0] * L.sigmoid({parts}[1]) + {parts}[2]", a, width)


@statement("layers")
def broadcast(w: Writer, a: Matrix) -> Matrix:
    if w.flag():
        return w.let(f"{a} * L.tanh(L.reduce_mean({w.other(a)}, 1, keep_dim=True))", a)
    return w.let(f"{a} * L.tanh({vector(w, a.width)})", a)


def vector(w: Writer, width: int) -> str:
    return f'L.create_parameter([{width}], "{w.dtype}", name={w.parameter("p", width)})'


@statement("layers", lambda w, a: a.width % 2 == 0)
def pairs(w: Writer, a: Matrix) -> Matrix:
    inner = f"L.softmax(L.reshape({a}, [0, {a.width // 2}, 2]))"
    return w.let(f"L.reshape({inner}, [0, {a.width}])", a)


@statement("cell units")
def gru_unit(w: Writer, a: Matrix) -> Matrix:
    before = w.other(a)
    size = 3 * before.width
    names = f"{w.parameter('gru_w', size)}, {w.parameter('gru_b', size)}"
    unit = f"L.gru_unit({w.fc([a], size)}, {before}, {size}, {names}, origin_mode={w.flag()})"
    return with_lod(w, f"{unit}[0]", before)


@statement("cell units", is_dense)
def lstm_unit(w: Writer, a: Matrix) -> Matrix:
    h = w.other(a)
    c = w.fit(w.other(a), h.width)
    names = f"{w.parameter('w', a.width + h.width, 4 * h.width)}, {w.parameter('b', 4 * h.width)}"
    return w.let(f"L.sums(list(L.lstm_unit({a}, {h}, {c}, {w.choice(0.0, 1.0)}, {names})))", h)


def with_lod(w: Writer, expression: str, like: Matrix, width: int = 0) -> Matrix:
    """For an op that drops the LoD."""
    if not like.rows.levels:
        return w.let(expression, like, width)
    return w.let(f"L.lod_reset({expression}, {like})", like, width)


def ids_for(w: Writer, a: Matrix) -> Matrix:
    """Fed ids if there can be any, and else the best of some scores, as in a greedy decoder."""
    known = w.seen(a.rows, ids=True)
    if known and not w.flag():
        return w.choice(*known)
    if a.rows.is_fed:
        return w.feed_ids(a.rows)
    name = w.bind("best", f"L.topk({a} + L.tanh({vector(w, a.width)}), 1)[1]")
    if a.width > CLASSES:
        w.line(f"{name} = L.elementwise_mod({name}, {w.constant(CLASSES)})")
    w.line(f"{name}.stop_gradient = True")
    return replace(a, name=name, width=1, is_ids=True)


def embedded(w: Writer, ids: Matrix) -> Matrix:
    width, is_sparse = w.width(), w.uses("sparse")
    options = ", is_sparse=True" * is_sparse
    options += f", padding_idx={w.choice(1, -1)}" if w.uses("padding_idx") else ""
    table = f'param_attr={w.parameter("table", width)}, dtype="{w.dtype}"'
    return w.let(f"L.embedding({ids}, [{CLASSES}, {width}]{options}, {table})", ids, width)


@statement("embeddings")
def embedding(w: Writer, a: Matrix) -> Matrix:
    return w.join([a, embedded(w, ids_for(w, a))])


@statement("classifiers")
def classifier(w: Writer, a: Matrix) -> Matrix:
    labels = ids_for(w, a)
    if w.flag():
        return w.let(f"L.softmax_with_cross_entropy({w.fc([a], CLASSES)}, {labels})", a, 1)
    return w.let(f"L.cross_entropy({w.fc([a], CLASSES, 'softmax')}, {labels})", a, 1)


@statement("stop_gradient")
def stopped(w: Writer, a: Matrix) -> Matrix:
    constant = w.bounded(w.other(a), a.width)
    w.line(f"{constant}.stop_gradient = True")
    return w.let(f"{a} * {constant}", a)


@statement("unused results")
def unused(w: Writer, a: Matrix) -> Matrix:
    """Its input may come from outside the block, and have no other reader in it."""
    x = w.choice(*[x for x in [*w.visible, *w.source.feeds] if not x.is_ids])
    w.line(f"{w.fc([x], w.width()) if w.flag() else f'L.exp({x})'}{UNUSED}")
    return a


@statement("unused results", nests=True)
def unused_chain(w: Writer, a: Matrix) -> Matrix:
    """It may hold loops and branches, but changes nothing that others can see."""
    start, outer, shown = len(w.source.lines), w.visible, w.shown.copy()
    w.visible = [replace(x, is_writable=False) for x in outer]
    w.bounded(w.chain(w.let(f"L.cos({a})", a)), a.width)
    w.source.lines[start:] = [line.removesuffix(UNUSED) + UNUSED for line in w.source.lines[start:]]
    w.visible, w.shown = outer, shown
    return a


@statement("overwrites")
def overwrite(w: Writer, a: Matrix) -> Matrix:
    """The old value has a reader whose gradient needs it, and may belong to an outer block."""
    targets = [x for x in w.seen(a.rows) if x.is_writable]
    target = w.choice(*targets) if targets else w.let(f"L.tanh({a})", a)
    product = w.let(f"{target} * L.sigmoid({w.fit(a, target.width)})", target)
    w.line(f"L.assign(L.cos({product}), {target})")
    return w.let(f"{product} + {target}", target)


@statement("scalar on the left")
def scalar_on_the_left(w: Writer, a: Matrix) -> Matrix:
    return with_lod(w, w.choice("2 / (L.sigmoid({}) + 1)", "2 ** L.tanh({})").format(a), a)


@statement("zero factors")
def product_with_zeros(w: Writer, a: Matrix) -> Matrix:
    factors = w.let(w.fc([a], 3, "relu"), a, 3)
    return w.let(f"{a} + L.reduce_prod(L.tanh({factors}), 1, keep_dim=True)", a)


@statement("axis with equal ranks")
def axis_with_equal_ranks(w: Writer, a: Matrix) -> Matrix:
    name = w.parameter("w", a.width, 1)
    column = f'L.create_parameter([{a.width}, 1], "{w.dtype}", name={name})'
    return w.let(f"L.elementwise_add({a}, {column}, axis=1)", a)
