/* What the matrix products share: out [rows, width] = a [rows, depth] @ b [depth, width] + p + q + r.
 *
 * The numbers of a general product give the steps between the elements of a and of b, into how many
 * parts the depth is cut, and a batch of such products, in two levels. Each part of the depth has
 * rows of its own in out, which `add_parts` then sums in order. */

enum { A_ROW, A_DEPTH, B_DEPTH, B_COLUMN, PARTS, INNER_COUNT, OUTER_COUNT, INNER_STEPS, OUTER_STEPS = INNER_STEPS + 3 };

typedef struct {
    global real *out;
    global const real *a, *b;
    long i, j; /* its first row and column */
    long rows, columns, depth;
} Piece;

INLINE long pieces_in(Task t, long height, long span) {
    return ceil_div(t.last - t.first, height) * ceil_div(t.width, span) * t.numbers[PARTS] *
           t.numbers[INNER_COUNT] * t.numbers[OUTER_COUNT];
}

/* Piece `number` of the product, of at most `height` by `span`. Its pointers are to its own corner. */
INLINE Piece piece_of(Task t, long number, long height, long span, View out, View a, View b) {
    const long down = ceil_div(t.last - t.first, height), along = ceil_div(t.width, span);
    const long i = t.first + number % down * height, j = number / down % along * span;
    const long part = number / (down * along) % t.numbers[PARTS], batch = number / (down * along * t.numbers[PARTS]);
    const long inner = batch % t.numbers[INNER_COUNT], outer = batch / t.numbers[INNER_COUNT];
    const long each = ceil_div(t.depth, 16 * t.numbers[PARTS]) * 16, k = min(part * each, t.depth);
#define IN_BATCH(x, n) (row_of(x, 0) + inner * t.numbers[INNER_STEPS + n] + outer * t.numbers[OUTER_STEPS + n])
    const Piece piece = {
        IN_BATCH(out, 0) + (part * t.last + i) * out.stride + j,
        IN_BATCH(a, 1) + i * t.numbers[A_ROW] + k * t.numbers[A_DEPTH],
        IN_BATCH(b, 2) + k * t.numbers[B_DEPTH] + j * t.numbers[B_COLUMN],
        i, j, min(height, t.last - i), min(span, t.width - j), min(each, t.depth - k),
    };
    return piece;
}

INLINE vec addend(Indexed x, long row, long j) { return x.width ? elements(x, listed_row(x, row), j) : (vec)0; }

INLINE vec addends(Indexed p, Indexed q, Indexed r, long row, long j) {
    return addend(p, row, j) + addend(q, row, j) + addend(r, row, j);
}

/* `parts` has `depth` times the rows of out. */
PRIMITIVE add_parts(Task t, View out, View parts, Indexed p, Indexed q, Indexed r) {
    EACH_VECTOR(row, j, t.width) {
        vec sum = 0;
        _Pragma("unroll 4") for (long k = 0; k < t.depth; k++) sum += elements(parts, k * t.last + row, j);
        store_some(row_of(out, row) + j, sum + addends(p, q, r, row, j), t.width - j);
    }
}

/* A packed b is cut into panels, each stored row after row and padded with zeros. A GPU has just one. */
#define PANEL (LANES > 1 ? LANES : ceil_div(t.width, PACK_WIDTH) * PACK_WIDTH)

INLINE long in_panels(Task t, long k, long j) { return (j / PANEL * t.depth + k) * PANEL + j % PANEL; }

/* The task has one row. The number says whether b is transposed. */
PRIMITIVE pack(Task t, View out, View b) {
    EACH(run, ceil_div(t.width, PANEL) * t.depth * (PANEL / LANES)) {
        const long k = run * LANES / PANEL % t.depth, first = run * LANES / PANEL / t.depth * PANEL + run * LANES % PANEL;
        for (long j = first; j < first + LANES; j++)
            row_of(out, 0)[run * LANES + j - first] = j >= t.width ? 0 : t.numbers[0] ? row_of(b, j)[k] : row_of(b, k)[j];
    }
}
