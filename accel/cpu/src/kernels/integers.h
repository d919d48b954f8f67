/* The kernels on integers, which need no SIMD. */

/* out = x, or x[index]. A row that the index does not list becomes -1. */
static void copy_integers(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const int64_t *index =
        task->instruction->operand_count > 2 ? (const int64_t *)task->views[2].data : NULL;
    const int64_t size = out->dtype == RF_INT64 ? 8 : 4, bytes = size * task->width;
    const rf_range rows = rf_own_rows(task);
    for (int64_t row = rows.first; row < rows.last; row++) {
        const int64_t source = index ? index[row] : row;
        char *target = out->data + row * out->stride * size;
        if (source < 0)
            memset(target, 0xff, bytes);
        else if (bytes == 8) /* a constant size makes this one move */
            memcpy(target, x->data + source * x->stride * size, 8);
        else
            memcpy(target, x->data + source * x->stride * size, bytes);
    }
}

/* An id outside [0, depth) becomes -1, so later kernels stay in bounds, and fails the run unless it
 * is the ignored one. */
static void check_index(const rf_task *task) {
    const rf_view *ids = &task->views[1];
    int64_t *out = (int64_t *)task->views[0].data;
    const int has_ignored = task->instruction->flags & RF_HAS_IGNORED;
    const rf_range rows = rf_own_rows(task);
    for (int64_t row = rows.first; row < rows.last; row++) {
        const int64_t at = row * ids->stride;
        const int64_t id =
            ids->dtype == RF_INT64 ? ((int64_t *)ids->data)[at] : ((int32_t *)ids->data)[at];
        const int ignored = has_ignored && id == task->instruction->ignored;
        const int valid = id >= 0 && id < task->depth;
        out[row] = valid && !ignored ? id : -1;
        if (!valid && !ignored) __atomic_store_n(task->failed, 1, __ATOMIC_RELAXED);
    }
}

/* out [rows, width] = x, which may be of any dtype. */
static void convert(const rf_task *task) {
    const rf_view *x = &task->views[1];
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        real *out = row_of(&task->views[0], row);
        for (int64_t i = 0, at = row * x->stride; i < task->width; i++, at++)
            out[i] = x->dtype == RF_FLOAT32   ? (real)((const float *)x->data)[at]
                     : x->dtype == RF_FLOAT64 ? (real)((const double *)x->data)[at]
                     : x->dtype == RF_INT32   ? (real)((const int32_t *)x->data)[at]
                                              : (real)((const int64_t *)x->data)[at];
    }
}

#define INTEGER_KERNELS KERNEL(copy_integers), KERNEL(check_index), KERNEL(convert),
