"""Statements that mix rows, count them, or draw random numbers: none of it may leave a loop."""

from .within_rows import with_lod
from .writer import Matrix, Writer, is_dense, statement


@statement("across rows")
def column_sums(w: Writer, a: Matrix) -> Matrix:
    return w.let(f"{a} - L.tanh(L.reduce_sum({w.fit(w.other(a), a.width)}, 0) * 0.25)", a)


@statement("across rows")
def summary(w: Writer, a: Matrix) -> Matrix:
    """Of any matrix, such as one from outside the loop with other rows."""
    x = w.choice(a, *[x for x in w.visible if not x.is_ids])
    return w.let(f"{a} * L.cos(L.reduce_sum({x}) * {1 / 16 if w.scale == 'small' else 1 / 256})", a)


@statement("across rows", is_dense)
def batch_statistic(w: Writer, a: Matrix) -> Matrix:
    """Dense rows are never empty, so they have a mean."""
    statistic = w.choice("L.reduce_mean({}, 0)", "L.mean({})", "L.reduce_max({}, 0)")
    return w.let(f"{a} - {statistic.format(a)} * 0.5", a)


@statement("across rows", is_dense)
def rearranged(w: Writer, a: Matrix) -> Matrix:
    forms = [
        f"L.reshape(L.transpose({a}, [1, 0]), [-1, {a.width}])",
        f"L.reshape(L.softmax(L.reshape({a}, [1, -1])), [-1, {a.width}])",
        f"L.transpose(L.softmax(L.reshape({a}, [{a.width}, -1])), [1, 0])",
        f"L.reverse({a}, 0)",
        f"{a} + L.slice({a}, [0], [0], [1])",
    ]
    return w.let(w.choice(*forms), a)


@statement("across rows")
def running_sum(w: Writer, a: Matrix) -> Matrix:
    return w.let(f"L.tanh(L.cumsum({a}, 0) * 0.25)", a)


@statement("across rows", is_dense)
def rows_attend_to_rows(w: Writer, a: Matrix) -> Matrix:
    scores = f"L.matmul(L.tanh({a}), {a}, transpose_y=True, alpha={1 / 2 ** (a.width // 16 + 1)})"
    return w.let(f"L.matmul(L.softmax({scores}), {a})", a)


@statement("across rows")
def row_count(w: Writer, a: Matrix) -> Matrix:
    count = w.bind("count", f'L.cast(L.shape({a})[0], "{w.dtype}")')
    w.line(f"{count}.stop_gradient = True")
    return w.let(f"{a} * L.cos({count})", a)


@statement("increment of a copy")
def increment_of_a_copy(w: Writer, a: Matrix) -> Matrix:
    total = f"L.tanh(L.reduce_sum({a}) * 0.0625)"
    return w.let(f"{a} * L.increment({total}, 0.5, in_place=False)", a)


@statement("random")
def dropout(w: Writer, a: Matrix) -> Matrix:
    way = w.choice("", ', dropout_implementation="upscale_in_train"', ", is_test=True")
    return w.let(f"L.dropout({a}, 0.25, seed={w.integer(1, 3)}{way})", a)


@statement("random")
def noise(w: Writer, a: Matrix) -> Matrix:
    kind, options = w.choice("uniform", "gaussian"), f'dtype="{w.dtype}", seed={w.integer(1, 3)}'
    fits_rows = kind == "uniform" or w.dtype == "float32"  # Fluid has no other kernel
    if is_dense(w, a) and fits_rows and w.flag():
        name = w.bind("noise", f"L.{kind}_random_batch_size_like({a}, [-1, {a.width}], {options})")
    else:
        name = w.bind("noise", f"L.{kind}_random([{a.width}], {options})")
    w.line(f"{name}.stop_gradient = True")
    return w.let(f"{a} + {name}", a)


@statement("across rows", lambda w, a: a.rows.levels == 1)
def through_padding(w: Writer, a: Matrix) -> Matrix:
    """The padded width is that of the longest sequence in the batch."""
    zero = f'L.fill_constant([1], "{w.dtype}", 0.5)'
    padded = w.bind("padded", f"L.sequence_pad({a}, {zero})")
    mixed = f"{padded}[0] + L.tanh(L.reduce_sum({padded}[0], 1, keep_dim=True) * 0.25)"
    return with_lod(w, f"L.sequence_unpad({mixed}, {padded}[1])", a)
