/* The kernels on integers and booleans, and conversions. Their data is small, so they use no SIMD. */

INLINE int is_float(const rf_view *view) { return view->dtype == RF_FLOAT32 || view->dtype == RF_FLOAT64; }

/* Where an element is, or -1 in a row that the view's index does not list. One column repeats. */
INLINE int64_t position_in(const rf_view *view, int64_t row, int64_t column) {
    if (view->index) row = view->index[row];
    return row < 0 ? -1 : row * view->stride + (view->width == 1 ? 0 : column);
}

INLINE double float_at(const rf_view *view, int64_t at) {
    if (at < 0) return 0;
    return view->dtype == RF_FLOAT32 ? ((const float *)view->data)[at] : ((const double *)view->data)[at];
}

INLINE int64_t integer_at(const rf_view *view, int64_t at) {
    switch (view->dtype) {
        case RF_BOOL: return view->data[at] != 0;
        case RF_INT32: return ((const int32_t *)view->data)[at];
        default: return ((const int64_t *)view->data)[at];
    }
}

INLINE void set_integer(const rf_view *view, int64_t at, int64_t value) {
    switch (view->dtype) {
        case RF_BOOL: view->data[at] = value != 0; break;
        case RF_INT32: ((int32_t *)view->data)[at] = (int32_t)value; break;
        default: ((int64_t *)view->data)[at] = value;
    }
}

/* Sums and products wrap around, as NumPy's do. Dividing by zero fails the run. */
INLINE int64_t on_integers(const rf_task *task, rf_exact_function function, int64_t a, int64_t b) {
    if ((function == RF_EXACT_DIV || function == RF_EXACT_MOD) && b == 0) return rf_fail(task), 0;
    switch (function) {
        case RF_EXACT_COPY: return a;
        case RF_EXACT_ADD: return (uint64_t)a + b;
        case RF_EXACT_SUB: return (uint64_t)a - b;
        case RF_EXACT_MUL: return (uint64_t)a * b;
        case RF_EXACT_DIV: return b == -1 ? (int64_t)-(uint64_t)a : a / b;
        case RF_EXACT_MOD: return b == -1 ? 0 : a % b;
        case RF_EXACT_MAX: return a > b ? a : b;
        case RF_EXACT_MIN: return a < b ? a : b;
        case RF_EXACT_LESS_THAN: return a < b;
        case RF_EXACT_LESS_EQUAL: return a <= b;
        case RF_EXACT_EQUAL: return a == b;
        default: return a != b;
    }
}

INLINE int compare_floats(rf_exact_function function, real a, real b) {
    if (function == RF_EXACT_LESS_THAN) return a < b;
    if (function == RF_EXACT_LESS_EQUAL) return a <= b;
    return (a == b || LIBM(fabs)(a - b) < (real)1e-8) == (function == RF_EXACT_EQUAL);
}

/* out [rows, width] = function(a, b), where out holds integers or booleans. */
static void exact_map(const rf_task *task) {
    const rf_view *out = &task->views[0], *a = &task->views[1];
    const rf_view *b = &task->views[task->instruction->operand_count - 1];
    const rf_exact_function function = task->instruction->numbers[0];
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++)
        for (int64_t j = 0; j < task->width; j++) {
            const int64_t at_a = position_in(a, row, j), at_b = position_in(b, row, j);
            set_integer(out, row * out->stride + j,
                        is_float(a) ? compare_floats(function, float_at(a, at_a), float_at(b, at_b))
                                    : on_integers(task, function, integer_at(a, at_a), integer_at(b, at_b)));
        }
}

/* out [rows, 1] folds each row of x [rows, width], or if it has one row, all of x [depth, width]. */
static void exact_fold(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const rf_exact_function function = task->instruction->numbers[0];
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        int64_t result = task->instruction->numbers[1];
        for (int64_t k = row * task->depth; k < (row + 1) * task->depth; k++)
            for (int64_t j = 0; j < task->width; j++)
                result = on_integers(task, function, result, integer_at(x, k * x->stride + j));
        set_integer(out, row * out->stride, result);
    }
}

/* out [rows, width] = x. Either may have any dtype, and floats lose their fraction. */
static void convert(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++)
        for (int64_t j = 0; j < task->width; j++) {
            const int64_t from = row * x->stride + j, to = row * out->stride + j;
            if (is_float(out))
                ((real *)out->data)[to] = is_float(x) ? (real)float_at(x, from) : (real)integer_at(x, from);
            else if (!is_float(x))
                set_integer(out, to, integer_at(x, from));
            else if (out->dtype == RF_BOOL)
                set_integer(out, to, float_at(x, from) != 0);
            else if (out->dtype == RF_INT32)
                set_integer(out, to, (int32_t)float_at(x, from));
            else
                set_integer(out, to, (int64_t)float_at(x, from));
        }
}

/* out = x, or x[index], of any dtype. A row that the index does not list becomes -1, or false. */
static void copy_rows(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const int64_t *index = task->instruction->operand_count > 2 ? (const int64_t *)task->views[2].data : NULL;
    const int64_t size = rf_item_bytes(out->dtype), bytes = size * task->width;
    const rf_range rows = rf_own_rows(task);
    for (int64_t row = rows.first; row < rows.last; row++) {
        const int64_t source = index ? index[row] : row;
        char *target = out->data + row * out->stride * size;
        if (source < 0)
            memset(target, out->dtype == RF_BOOL ? 0 : 0xff, bytes);
        else if (bytes == 8) /* a constant size makes this one move */
            memcpy(target, x->data + source * x->stride * size, 8);
        else
            memcpy(target, x->data + source * x->stride * size, bytes);
    }
}

/* An id outside [0, depth) fails the run, unless it is the ignored one, which becomes -1. */
static void check_index(const rf_task *task) {
    const rf_view *ids = &task->views[1];
    int64_t *out = (int64_t *)task->views[0].data;
    const int has_ignored = task->instruction->flags & RF_HAS_IGNORED;
    const rf_range rows = rf_own_rows(task);
    for (int64_t row = rows.first; row < rows.last; row++) {
        const int64_t id = integer_at(ids, row * ids->stride);
        const int ignored = has_ignored && id == task->instruction->ignored;
        const int valid = id >= 0 && id < task->depth;
        out[row] = valid && !ignored ? id : -1;
        if (!valid && !ignored) rf_fail(task);
    }
}

/* Fails the run unless every element of the one column is true. */
static void require(const rf_task *task) {
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++)
        if (!integer_at(&task->views[1], row * task->views[1].stride)) rf_fail(task);
}

#define INTEGER_KERNELS                                                                        \
    KERNEL(exact_map), KERNEL(exact_fold), KERNEL(convert), KERNEL(copy_rows), KERNEL(check_index), \
        KERNEL(require),
