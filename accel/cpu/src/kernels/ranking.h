/* The largest elements of each row. */

INLINE int any_lane(mask where) {
    uint64_t words[RF_VECTOR_BYTES / 8], any = 0;
    memcpy(words, &where, sizeof words);
    for (int k = 0; k < RF_VECTOR_BYTES / 8; k++) any |= words[k];
    return any != 0;
}

INLINE int64_t *integer_row(const rf_view *view, int64_t row) { return (int64_t *)view->data + row * view->stride; }

/* NaN ranks above every number. */
INLINE int ranks_below(real a, real b) { return a == a && !(a >= b); }

/* Puts `column` at `top` of a heap of columns of x, which has the smallest element first. The hole
 * sinks to a leaf and the column rises from there: the order of equal elements depends on that. */
static void sink(int64_t *heap, int64_t size, int64_t top, int64_t column, const real *x) {
    int64_t hole = top;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && !ranks_below(x[heap[child]], x[heap[child + 1]]);
        heap[hole] = heap[child];
    }
    for (; hole > top && ranks_below(x[column], x[heap[(hole - 1) / 2]]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = column;
}

/* The first column from `at` whose element ranks above `bar`, or `width` if there is none. */
INLINE int64_t next_above(const real *x, int64_t at, int64_t width, real bar) {
    if (bar != bar) return width;
    for (; at + 4 * LANES <= width; at += 4 * LANES) {
        const real *v = x + at;
        const mask low = (load(v) <= bar) & (load(v + LANES) <= bar);
        if (any_lane(~(low & (load(v + 2 * LANES) <= bar) & (load(v + 3 * LANES) <= bar)))) break;
    }
    while (at + LANES <= width && !any_lane(~(load(x + at) <= bar))) at += LANES;
    while (at < width && x[at] <= bar) at++;
    return at;
}

/* out [rows, depth] from x [rows, width]. Each row of out is the heap until it is sorted. */
static void top_indices(const rf_task *task) {
    const int64_t count = task->depth, width = task->width;
    EACH_OWN_ROW {
        int64_t *heap = integer_row(&task->views[0], row);
        const real *x = row_of(&task->views[1], row);
        for (int64_t k = 0; k < count; k++) heap[k] = k;
        for (int64_t k = count / 2 - 1; k >= 0; k--) sink(heap, count, k, heap[k], x);
        for (int64_t at = count; (at = next_above(x, at, width, x[heap[0]])) < width; at++)
            sink(heap, count, 0, at, x);
        for (int64_t size = count - 1; size > 0; size--) {
            const int64_t smallest = heap[0];
            sink(heap, size, 0, heap[size], x);
            heap[size] = smallest;
        }
    }
}

static void top_values(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row);
        const real *x = row_of(&task->views[1], row);
        const int64_t *columns = integer_row(&task->views[2], row);
        for (int64_t k = 0; k < task->width; k++) out[k] = x[columns[k]];
    }
}

static void top_values_grad(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row);
        const real *values = row_of(&task->views[1], row);
        const int64_t *columns = integer_row(&task->views[2], row);
        fill(out, 0, task->width);
        for (int64_t k = 0; k < task->views[2].width; k++) out[columns[k]] = values[k];
    }
}

#define RANKING_KERNELS KERNEL(top_indices), KERNEL(top_values), KERNEL(top_values_grad),
