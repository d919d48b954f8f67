/* Fused elementwise expressions, in a blocked vector interpreter.
 *
 * The whole expression runs on one block of elements before the next, so its temporaries stay in
 * the first-level cache. A register holds a pointer for each row of the block. These point into the
 * operand's own memory, so column views, repeated rows and gathered rows cost no copy. Only rows
 * narrower than a vector are copied, one after another, into one long row. */

enum { BLOCK = 2048 / sizeof(real), BLOCK_ROWS = 16, REGISTER_SIZE = BLOCK + 64 / sizeof(real) };

typedef real *row_pointers[BLOCK_ROWS];

/* A row's last vector may overlap the one before it, so there is never a partial one. It is
 * computed first, since the result may replace an operand. */
#define EACH(value)                                                                   \
    EACH_ROW({                                                                        \
        int64_t i = columns - LANES;                                                  \
        const vec last = value;                                                       \
        _Pragma("GCC unroll 2") for (i = 0; i < columns - LANES; i += LANES) store(result + i, value); \
        store(result + columns - LANES, last);                                        \
    })
#define EACH_ELEMENT(value) EACH_ROW(for (int64_t i = 0; i < columns; i++) result[i] = value)
#define EACH_ROW(...)                                                                 \
    for (int64_t row = 0; row < rows; row++) {                                        \
        real *result = results[row];                                                  \
        __attribute__((unused)) const real *a = as[row], *b = bs[row], *c = cs[row];  \
        __VA_ARGS__;                                                                  \
    }                                                                                 \
    break
#define A load(a + i)
#define B load(b + i)
#define C load(c + i)

/* There is at least a vector of columns. */
static void evaluate(const rf_instruction *in, row_pointers *registers, int64_t rows, int64_t columns) {
    for (const rf_line *line = in->lines, *end = line + in->line_count; line < end; line++) {
        real *const *results = registers[line->result], *const *as = registers[line->a];
        real *const *bs = registers[line->b], *const *cs = registers[line->c];
        switch ((rf_function)line->function) {
            case RF_COPY: EACH(A);
            case RF_ABS: EACH(magnitude(A));
            case RF_SIGN: EACH(vec_sign(A));
            case RF_FLOOR: EACH(vec_floor(A));
            case RF_TRUNC: EACH(vec_trunc(A));
            case RF_ROUND: EACH(vec_round(A));
            case RF_EXP: EACH(vec_exp(A));
            case RF_EXPM1: EACH(vec_expm1(A));
            case RF_LOG: EACH(vec_log(A));
            case RF_LOG1P: EACH(vec_log1p(A));
            case RF_BOUNDED_LOG: EACH(vec_bounded_log(A));
            case RF_SQRT: EACH(vec_sqrt(A));
            case RF_TANH: EACH(vec_tanh(A));
            case RF_SIGMOID: EACH(vec_sigmoid(A));
            case RF_SOFTPLUS: EACH(at_least(A, 0) + softplus_excess(A));
            case RF_SOFTSIGN: EACH(A / (1 + magnitude(A)));
            case RF_ERF: EACH(vec_erf(A));
            case RF_SIN: EACH_ELEMENT(LIBM(sin)(a[i]));
            case RF_COS: EACH_ELEMENT(LIBM(cos)(a[i]));
            case RF_ASIN: EACH_ELEMENT(LIBM(asin)(a[i]));
            case RF_ACOS: EACH_ELEMENT(LIBM(acos)(a[i]));
            case RF_ATAN: EACH_ELEMENT(LIBM(atan)(a[i]));
            case RF_ADD: EACH(A + B);
            case RF_SUB: EACH(A - B);
            case RF_MUL: EACH(A * B);
            case RF_DIV: EACH(A / B);
            case RF_MOD: EACH_ELEMENT(remainder_of(a[i], b[i]));
            case RF_POW: EACH_ELEMENT(LIBM(pow)(a[i], b[i]));
            case RF_RAISED_TO:
            case RF_MAX: EACH(maximum(A, B));
            case RF_MIN: EACH(minimum(A, B));
            case RF_GREATER: EACH(one_where(A > B));
            case RF_GREATER_EQUAL: EACH(one_where(A >= B));
            case RF_EQUAL: EACH(one_where(A == B));
            case RF_LOGISTIC_LOSS: EACH(at_least(A, 0) - A * B + softplus_excess(A));
            case RF_TANH_GRAD: EACH(B * (1 - A * A));
            case RF_SIGMOID_GRAD: EACH(B * (A * (1 - A)));
            case RF_MULTIPLY_ADD: EACH(A * B + C);
            case RF_BLEND: EACH((1 - A) * B + A * C);
            case RF_SELECT: EACH(choose(A != 0, B, C));
        }
    }
}

#undef EACH
#undef EACH_ELEMENT
#undef EACH_ROW
#undef A
#undef B
#undef C

INLINE real *own_memory(const rf_task *task, int k) { return (real *)task->scratch + k * REGISTER_SIZE; }
INLINE int64_t whole_vectors(int64_t count) { return (count + LANES - 1) / LANES * LANES; }

/* For a register's own memory, which has room to spare. */
INLINE real *filled_with(real *to, real value, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) store(to + i, splat(value));
    return to;
}

INLINE int is_scalar(const rf_task *task, int k) {
    const rf_view *view = &task->views[k];
    return k >= task->instruction->outputs && view->stride == 0 && view->width == 1 && !view->index;
}

/* Points each register at its own memory, for blocks up to this size, and fills in the scalars. */
INLINE void prepare(const rf_task *task, row_pointers *registers, int64_t rows, int64_t columns) {
    const rf_instruction *in = task->instruction;
    for (int k = in->operand_count; k < in->register_count; k++)
        for (int64_t row = 0; row < rows; row++)
            registers[k][row] = own_memory(task, k) + row * whole_vectors(columns);
    for (int k = in->outputs; k < in->operand_count; k++)
        if (is_scalar(task, k)) {
            real *same = filled_with(own_memory(task, k), *row_of(&task->views[k], 0), columns);
            for (int64_t row = 0; row < rows; row++) registers[k][row] = same;
        }
}

/* A repeated column, and the zeros of a row that an index does not list, are written out. */
INLINE void map_block(const rf_task *task, row_pointers *registers, rf_range rows, rf_range js) {
    const int64_t count = rows.last - rows.first, columns = js.last - js.first;
    for (int k = 0; k < task->instruction->operand_count; k++) {
        const rf_view view = task->views[k];
        if (is_scalar(task, k)) continue;
        if (view.width == task->width && !view.index) {
            real *from = row_of(&view, rows.first) + js.first;
            for (int64_t row = 0; row < count; row++, from += view.stride) registers[k][row] = from;
            continue;
        }
        for (int64_t row = 0; row < count; row++) {
            real *from = (real *)indexed_row(&view, rows.first + row);
            real *own = own_memory(task, k) + row * whole_vectors(columns);
            registers[k][row] = from && view.width == task->width
                                    ? from + js.first
                                    : filled_with(own, from ? *from : 0, columns);
        }
    }
    evaluate(task->instruction, registers, count, columns);
}

/* Each row is cut into blocks, of which the last also takes what would not fill a vector. */
static void map_long_rows(const rf_task *task, row_pointers *registers, int64_t rows, int64_t width) {
    const int64_t per_row = width / BLOCK + (width % BLOCK >= LANES);
    const rf_range own = rf_part(0, rows * per_row, task->worker, task->workers);
    int64_t row = task->first, part = own.first;
    if (part >= per_row) row += part / per_row, part %= per_row;
    prepare(task, registers, 1, rf_min(width, BLOCK + LANES));
    for (int64_t k = own.first; k < own.last; k++) {
        const rf_range js = {part * BLOCK, part + 1 == per_row ? width : (part + 1) * BLOCK};
        map_block(task, registers, (rf_range){row, row + 1}, js);
        if (++part == per_row) part = 0, row++;
    }
}

static void map_short_rows(const rf_task *task, row_pointers *registers) {
    const rf_range own = rf_own_rows(task);
    const int64_t most = rf_min(BLOCK_ROWS, BLOCK / whole_vectors(task->width));
    prepare(task, registers, rf_min(most, own.last - own.first), task->width);
    for (int64_t row = own.first; row < own.last; row += most)
        map_block(task, registers, (rf_range){row, rf_min(row + most, own.last)}, (rf_range){0, task->width});
}

/* Each row is stored as a whole vector, whose surplus the next row replaces. */
static void pack_rows(real *to, rf_view view, rf_range rows, int64_t width) {
    for (int64_t row = rows.first; row < rows.last; row++, to += width) {
        const real *from = indexed_row(&view, row);
        if (width == 1)
            *to = from ? *from : 0;
        else
            store(to, !from ? splat(0) : view.width == 1 ? splat(*from) : load_some(from, width, 0));
    }
}

static void unpack_rows(rf_view view, const real *from, rf_range rows, int64_t width) {
    for (int64_t row = rows.first; row < rows.last; row++, from += width)
        if (width == 1)
            *row_of(&view, row) = *from;
        else
            store_some(row_of(&view, row), load(from), width);
}

INLINE int is_one_stretch(const rf_view *view, int64_t width) {
    return !view->index && view->stride == width && view->width == width;
}

static void map_narrow_rows(const rf_task *task, row_pointers *registers) {
    const rf_instruction *in = task->instruction;
    const rf_range own = rf_own_rows(task);
    const int64_t width = task->width, most = BLOCK / width;
    prepare(task, registers, 1, rf_min(most, own.last - own.first) * width);
    for (int64_t row = own.first; row < own.last; row += most) {
        const rf_range rows = {row, rf_min(row + most, own.last)};
        const int64_t count = (rows.last - row) * width;
        for (int k = 0; k < in->operand_count; k++) {
            if (is_scalar(task, k)) continue;
            const int is_usable = count >= LANES && is_one_stretch(&task->views[k], width);
            *registers[k] = is_usable ? row_of(&task->views[k], row) : own_memory(task, k);
            if (!is_usable && k >= in->outputs) pack_rows(*registers[k], task->views[k], rows, width);
        }
        evaluate(in, registers, 1, count < LANES ? LANES : count);
        for (int k = 0; k < in->outputs; k++)
            if (*registers[k] == own_memory(task, k)) unpack_rows(task->views[k], *registers[k], rows, width);
    }
}

/* Outputs and inputs are [rows, width]; an input may instead have one row, one column or an index.
 * An output may be the very memory of an input that no later line reads. */
static void map(const rf_task *task) {
    const rf_instruction *in = task->instruction;
    const int64_t rows = task->last - task->first, width = task->width;
    if (rows == 0) return;
    row_pointers registers[in->register_count];
    int is_one_row = rows * width >= LANES;
    for (int k = 0; k < in->operand_count && is_one_row; k++)
        is_one_row = is_scalar(task, k) || is_one_stretch(&task->views[k], width);
    if (is_one_row)
        map_long_rows(task, registers, 1, rows * width);
    else if (width > BLOCK / 2)
        map_long_rows(task, registers, rows, width);
    else if (width >= LANES)
        map_short_rows(task, registers);
    else
        map_narrow_rows(task, registers);
}

#define MAP_KERNELS KERNEL(map),
