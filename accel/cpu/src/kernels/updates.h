/* What only training needs. In place, no kernel touches a row of a table that is not listed. */

/* out [rows, width] = upper [depth, width], and below it lower, of any dtype. */
static void join_rows(const rf_task *task) {
    const rf_view *out = &task->views[0];
    const int64_t size = rf_item_bytes(out->dtype);
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        const int is_lower = row >= task->depth;
        const rf_view *from = &task->views[1 + is_lower];
        memcpy(out->data + row * out->stride * size,
               from->data + (row - is_lower * task->depth) * from->stride * size, task->width * size);
    }
}

/* out [rows, width] from x and its index. The scratch has an element for each id, and only those of
 * the listed ids are written or read. */
static void merge_rows(const rf_task *task) {
    if (task->worker) return;
    const rf_view *out = &task->views[0], *x = &task->views[2];
    int64_t *first_listing = (int64_t *)task->views[1].data;
    const int64_t *index = (const int64_t *)task->views[3].data;
    for (int64_t k = task->last - 1; k >= 0; k--)
        if (index[k] >= 0) first_listing[index[k]] = k;
    for (int64_t k = 0; k < task->last; k++) {
        fill(row_of(out, k), 0, task->width);
        if (index[k] >= 0) accumulate(row_of(out, first_listing[index[k]]), row_of(x, k), 1, task->width);
    }
}

/* out [rows, width] = onto, which may be out itself; then out[index[k]] = x[k], from the last k to
 * the first. Each worker writes only its own rows. */
static void replace_rows(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1], *onto = &task->views[3];
    const int64_t *index = (const int64_t *)task->views[2].data;
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last && onto->data != out->data; row++)
        copy(row_of(out, row), row_of(onto, row), task->width);
    for (int64_t k = task->depth - 1; k >= 0; k--)
        if (index[k] >= own.first && index[k] < own.last)
            copy(row_of(out, index[k]), row_of(x, k), task->width);
}

/* out = x. Only its gradient differs. */
static void error_clip(const rf_task *task) {
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++)
        copy(row_of(&task->views[0], row), row_of(&task->views[1], row), task->width);
}

#define UPDATE_KERNELS KERNEL(join_rows), KERNEL(merge_rows), KERNEL(replace_rows), KERNEL(error_clip),
