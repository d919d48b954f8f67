/* The largest elements of each row. */

/* Puts `column` at `top` of a heap of columns of x, which has the smallest element first. The hole
 * sinks to a leaf and the column rises from there: the order of equal elements depends on that. */
static void sink(global long *heap, long size, long top, long column, global const real *x) {
    long hole = top;
    for (long child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && !ranks_below(x[heap[child]], x[heap[child + 1]]);
        heap[hole] = heap[child];
    }
    for (; hole > top && ranks_below(x[column], x[heap[(hole - 1) / 2]]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = column;
}

/* The first column from `at` whose element ranks above `bar`, or `width` if there is none. */
INLINE long next_above(global const real *x, long at, long width, real bar) {
    if (bar != bar) return width;
#define WITHIN_BAR(quarter) (vload4(quarter, x + at) <= bar)
    while (at + 16 <= width && all(WITHIN_BAR(0) & WITHIN_BAR(1) & WITHIN_BAR(2) & WITHIN_BAR(3))) at += 16;
    while (at < width && x[at] <= bar) at++;
    return at;
}

/* out [rows, depth] from x [rows, width]. Each row of out is the heap until it is sorted. */
PRIMITIVE top_indices(Task t, View out, View scores) {
    EACH_ROW(row) {
        global long *heap = integer_row(out, row);
        global const real *x = row_of(scores, row);
        for (long k = 0; k < t.depth; k++) heap[k] = k;
        for (long k = t.depth / 2 - 1; k >= 0; k--) sink(heap, t.depth, k, heap[k], x);
        for (long at = t.depth; (at = next_above(x, at, t.width, x[heap[0]])) < t.width; at++)
            sink(heap, t.depth, 0, at, x);
        for (long size = t.depth - 1; size > 0; size--) {
            const long smallest = heap[0];
            sink(heap, size, 0, heap[size], x);
            heap[size] = smallest;
        }
    }
}

PRIMITIVE top_values(Task t, View out, View x, View columns) {
    EACH_CELL(row, k, t.width) row_of(out, row)[k] = row_of(x, row)[integer_row(columns, row)[k]];
}

/* out already holds zeros. */
PRIMITIVE top_values_grad(Task t, View out, View values, View columns) {
    EACH_CELL(row, k, columns.width) row_of(out, row)[integer_row(columns, row)[k]] = row_of(values, row)[k];
}
