/* Softmax, and picking a label's probability. All work row by row, on [rows, width]. An index has
 * been checked, and -1 in it picks nothing. */

static const real SOFTMAX_CLIP = 64;

#define EACH_OWN_ROW for (int64_t row = rf_own_rows(task).first, end = rf_own_rows(task).last; row < end; row++)

INLINE int64_t index_at(const rf_view *index, int64_t row) { return ((const int64_t *)index->data)[row]; }

INLINE void scale(real *to, const real *from, real factor, int64_t count) {
    EACH_VECTOR(count, store_some(to + i, factor * load_some(from + i, n, 0), n));
}

static void softmax(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row), largest = -INFINITY;
        const real *x = row_of(&task->views[1], row);
        const int64_t width = task->width; /* a copy, which no store can be thought to change */
        vec best = splat(-INFINITY), other = best, sum = splat(0);
        /* A NaN need not win here: it will spoil the sum. */
        EACH_VECTOR(width, const vec next = raised_to(other, load_some(x + i, n, -INFINITY));
                    other = best; best = next);
        best = raised_to(best, other);
        for (int lane = 0; lane < LANES; lane++) largest = best[lane] > largest ? best[lane] : largest;
        EACH_VECTOR(width, const vec shifted = at_least(load_some(x + i, n, -INFINITY) - largest, -SOFTMAX_CLIP);
                    const vec weights = exp_moderate(shifted); store_some(out + i, weights, n);
                    sum += weights); /* a spare lane's exp(-64) is lost beside the largest's 1 */
        scale(out, out, 1 / sum_of_lanes(sum), width);
    }
}

static void softmax_grad(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row);
        const real *p = row_of(&task->views[1], row), *d = row_of(&task->views[2], row);
        const real mean = dot(p, d, task->width);
        EACH_VECTOR(task->width,
                    store_some(out + i, load_some(p + i, n, 0) * (load_some(d + i, n, 0) - mean), n));
    }
}

static void picked_softmax_grad(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row);
        const real *p = row_of(&task->views[1], row);
        const int64_t label = index_at(&task->views[3], row);
        const real weight = label < 0 ? 0 : *row_of(&task->views[2], row) * p[label];
        scale(out, p, -weight, task->width);
        if (label >= 0) out[label] += weight;
    }
}

static void pick(const rf_task *task) {
    EACH_OWN_ROW {
        const int64_t label = index_at(&task->views[2], row);
        *row_of(&task->views[0], row) = label < 0 ? 1 : row_of(&task->views[1], row)[label];
    }
}

static void place(const rf_task *task) {
    EACH_OWN_ROW {
        real *out = row_of(&task->views[0], row);
        const int64_t label = index_at(&task->views[2], row);
        fill(out, 0, task->width);
        if (label >= 0) out[label] = *row_of(&task->views[1], row);
    }
}

#define SOFTMAX_KERNELS \
    KERNEL(softmax), KERNEL(softmax_grad), KERNEL(picked_softmax_grad), KERNEL(pick), KERNEL(place),
