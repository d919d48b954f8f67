/* Sums and maxima over rows, columns and sequences. Long sums go through doubles a block at a time,
 * so their error does not grow with their length. */

enum { TERMS_PER_BLOCK = 256, COLUMN_BLOCK = 256, ROWS_PER_BLOCK = 32, SUMMED_VECTORS = 4 };

/* out [rows, 1] from x [rows, depth]. */
static void row_sum(const rf_task *task) {
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        const real *x = row_of(&task->views[1], row);
        double total = 0;
        for (int64_t at = 0; at < task->depth; at += TERMS_PER_BLOCK) {
            vec sum = splat(0);
            EACH_VECTOR(rf_min(TERMS_PER_BLOCK, task->depth - at), sum += load_some(x + at + i, n, 0));
            total += sum_of_lanes(sum);
        }
        *row_of(&task->views[0], row) = total;
    }
}

/* totals += the sums over `rows` of `count` columns. Those take `vectors` registers, a constant. */
INLINE void add_rows(double *totals, const real *x, int64_t stride, int64_t rows, const int vectors,
                     int64_t count) {
    vec sums[SUMMED_VECTORS] = {0};
    for (; rows > 0; rows--, x += stride)
#pragma GCC unroll 4
        for (int k = 0; k < vectors; k++) sums[k] += load_some(x + k * LANES, count, 0);
    for (int i = 0; i < vectors * LANES; i++) totals[i] += sums[i / LANES][i % LANES];
}

/* out[js] = the sum of those columns of x over `rows`. */
static void sum_rows(real *out, const rf_view *x, rf_range rows, rf_range js) {
    enum { WIDE = SUMMED_VECTORS * LANES };
    for (int64_t j = js.first; j < js.last; j += COLUMN_BLOCK) {
        const int64_t count = rf_min(COLUMN_BLOCK, js.last - j);
        double totals[COLUMN_BLOCK];
        for (int64_t i = 0; i < count; i += LANES) memset(totals + i, 0, LANES * sizeof(double));
        for (int64_t row = rows.first; row < rows.last; row += ROWS_PER_BLOCK) {
            const int64_t height = rf_min(ROWS_PER_BLOCK, rows.last - row);
            const real *from = row_of(x, row) + j;
            int64_t i = 0;
            for (; i + WIDE <= count; i += WIDE)
                add_rows(totals + i, from + i, x->stride, height, SUMMED_VECTORS, WIDE);
            for (; i < count; i += LANES) add_rows(totals + i, from + i, x->stride, height, 1, count - i);
        }
        for (int64_t i = 0; i < count; i++) out[j + i] = totals[i];
    }
}

/* out [1, width] from x [depth, width]. */
static void column_sum(const rf_task *task) {
    sum_rows(row_of(&task->views[0], 0), &task->views[1], (rf_range){0, task->depth},
             column_part(task->width, task->worker, task->workers));
}

/* The segment kernels take offsets [rows + 1], in rows of x, as their last operand. */
INLINE rf_range segment_of(const rf_task *task, int64_t row) {
    const int64_t *offsets = (const int64_t *)task->views[task->instruction->operand_count - 1].data;
    return (rf_range){offsets[row], offsets[row + 1]};
}

static void segment_sum(const rf_task *task) {
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++)
        sum_rows(row_of(&task->views[0], row), &task->views[1], segment_of(task, row),
                 (rf_range){0, task->width});
}

/* Bit-equal to SequencePool("MAX").forward, with a pad value of 0. */
static void segment_max(const rf_task *task) {
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        const rf_range rows = segment_of(task, row);
        real *out = row_of(&task->views[0], row);
        const rf_view x = task->views[1];
        EACH_VECTOR(task->width, vec best = splat(rows.first < rows.last ? -INFINITY : 0);
                    for (int64_t k = rows.first; k < rows.last; k++)
                        best = maximum(load_some(row_of(&x, k) + i, n, 0), best);
                    store_some(out + i, best, n));
    }
}

/* out and x have a row per row of a sequence; maxima and their gradient have one per sequence. */
static void segment_max_grad(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        const rf_range rows = segment_of(task, row);
        const real *maxima = row_of(&task->views[2], row), *d_maxima = row_of(&task->views[3], row);
        for (int64_t i = 0, n = task->width; n > 0; i += LANES, n -= LANES) {
            const vec largest = load_some(maxima + i, n, 0);
            vec unclaimed = load_some(d_maxima + i, n, 0);
            for (int64_t k = rows.first; k < rows.last; k++) {
                const vec value = load_some(row_of(x, k) + i, n, 0);
                const mask wins = (value == largest) | (value != value);
                store_some(row_of(out, k) + i, choose(wins, unclaimed, splat(0)), n);
                unclaimed = choose(wins, splat(0), unclaimed);
            }
        }
    }
}

/* out [rows, width] = onto, or zeros; then out[index[k]] += x[k] for k below depth, in order.
 * `onto` may be out itself. Each worker reads the whole index, and adds only to its own rows. */
static void scatter_add(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const rf_view *onto = task->instruction->operand_count > 3 ? &task->views[3] : NULL;
    const int64_t *index = (const int64_t *)task->views[2].data;
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last && !(onto && onto->data == out->data); row++)
        if (onto)
            copy(row_of(out, row), row_of(onto, row), task->width);
        else
            fill(row_of(out, row), 0, task->width);
    for (int64_t k = 0; k < task->depth; k++)
        if (index[k] >= own.first && index[k] < own.last)
            accumulate(row_of(out, index[k]), row_of(x, k), 1, task->width);
}

#define REDUCE_KERNELS \
    KERNEL(row_sum), KERNEL(column_sum), KERNEL(scatter_add), KERNEL(segment_sum), \
    KERNEL(segment_max), KERNEL(segment_max_grad),
