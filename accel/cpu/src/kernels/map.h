/* Fused elementwise expressions, in a blocked vector interpreter.
 *
 * The whole expression runs on one block of elements before the next, so its temporaries stay in
 * the first-level cache. A register is a pointer to a block: into the operand's own memory where
 * that holds whole vectors, and otherwise to a copy in scratch memory. */

enum { BLOCK = 1024 / sizeof(real) };

static void evaluate(const rf_instruction *in, real *const *registers, int64_t count) {
    for (const rf_line *line = in->lines; line < in->lines + in->line_count; line++) {
        real *result = registers[line->result];
        const real *first = registers[line->a], *second = registers[line->b];
        const real *third = registers[line->c];
#define EACH(value)                                   \
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < count; i += LANES) store(result + i, value); \
    break
#define EACH_ELEMENT(value)                                  \
    for (int64_t i = 0; i < count; i++) result[i] = value; \
    break
#define A load(first + i)
#define B load(second + i)
#define C load(third + i)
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
            case RF_SIN: EACH_ELEMENT(LIBM(sin)(first[i]));
            case RF_COS: EACH_ELEMENT(LIBM(cos)(first[i]));
            case RF_ASIN: EACH_ELEMENT(LIBM(asin)(first[i]));
            case RF_ACOS: EACH_ELEMENT(LIBM(acos)(first[i]));
            case RF_ATAN: EACH_ELEMENT(LIBM(atan)(first[i]));
            case RF_ADD: EACH(A + B);
            case RF_SUB: EACH(A - B);
            case RF_MUL: EACH(A * B);
            case RF_DIV: EACH(A / B);
            case RF_MOD: EACH_ELEMENT(remainder_of(first[i], second[i]));
            case RF_POW: EACH_ELEMENT(LIBM(pow)(first[i], second[i]));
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
            case RF_SELECT: EACH(choose(A != 0, B, C));
        }
#undef EACH_ELEMENT
#undef EACH
#undef A
#undef B
#undef C
    }
}

/* Some rows by some columns, at most BLOCK elements in all. */
typedef struct {
    int64_t row, rows, column, columns;
} block;

INLINE int is_scalar(const rf_view *view) { return view->stride == 0 && view->width == 1 && !view->index; }

/* Copies a block of an input, with its rows gathered and its one column repeated. */
static void stage(real *to, const rf_view *view, block b, int64_t width) {
    for (int64_t row = b.row; row < b.row + b.rows; row++, to += b.columns) {
        const real *from = indexed_row(view, row);
        if (b.columns == 1 && width == 1)
            *to = from ? from[b.column] : 0;
        else if (!from || view->width != width)
            fill(to, from ? *from : 0, b.columns);
        else
            copy(to, from + b.column, b.columns);
    }
}

/* Whether the block is one stretch of the view's memory. */
INLINE int is_stretch(const rf_view *view, block b, int64_t width) {
    return view->width == width && (b.rows == 1 || (!view->index && view->stride == b.columns));
}

static void map_block(const rf_task *task, real **registers, block b) {
    const rf_instruction *in = task->instruction;
    const int64_t count = b.rows * b.columns;
    real *copies = (real *)task->scratch;
    for (int k = 0; k < in->operand_count; k++) {
        const rf_view *view = &task->views[k];
        if (k >= in->outputs && is_scalar(view)) continue;
        const real *row = indexed_row(view, b.row);
        if (row && count % LANES == 0 && is_stretch(view, b, task->width)) {
            registers[k] = (real *)row + b.column;
        } else {
            registers[k] = copies + k * BLOCK;
            if (k >= in->outputs) stage(registers[k], view, b, task->width);
        }
    }
    evaluate(in, registers, count);
    for (int k = 0; k < in->outputs; k++)
        for (int64_t row = 0; registers[k] == copies + k * BLOCK && row < b.rows; row++)
            copy(row_of(&task->views[k], b.row + row) + b.column, registers[k] + row * b.columns,
                 b.columns);
}

/* Outputs and inputs are [rows, width]; an input may instead have one row, one column or an index.
 * An output may be the very memory of an input that no later line reads. */
static void map(const rf_task *task) {
    const rf_instruction *in = task->instruction;
    const int64_t rows = task->last - task->first, width = task->width;
    real *registers[in->register_count];
    int is_flat = 1;
    for (int k = 0; k < in->register_count; k++) {
        registers[k] = (real *)task->scratch + k * BLOCK;
        if (k >= in->operand_count) continue;
        const rf_view *view = &task->views[k];
        if (k >= in->outputs && is_scalar(view))
            fill(registers[k], *row_of(view, 0), rf_min(BLOCK, rows * width));
        else
            is_flat &= !view->index && view->stride == width && view->width == width;
    }
    if (is_flat) { /* all one long row, which starts at the first */
        const rf_range own = rf_part(0, rf_ceil_div(rows * width, BLOCK), task->worker, task->workers);
        for (int64_t at = own.first * BLOCK; at < own.last * BLOCK; at += BLOCK)
            map_block(task, registers, (block){task->first, 1, at, rf_min(BLOCK, rows * width - at)});
    } else if (width >= BLOCK / 4) {
        const int64_t per_row = rf_ceil_div(width, BLOCK);
        const rf_range own = rf_part(0, rows * per_row, task->worker, task->workers);
        block b = {task->first + own.first / per_row, 1, own.first % per_row * BLOCK, 0};
        for (int64_t k = own.first; k < own.last; k++) {
            b.columns = rf_min(BLOCK, width - b.column);
            map_block(task, registers, b);
            b.column += BLOCK;
            if (b.column >= width) b.column = 0, b.row++;
        }
    } else {
        const rf_range own = rf_own_rows(task);
        for (int64_t row = own.first, most = BLOCK / width; row < own.last; row += most)
            map_block(task, registers, (block){row, rf_min(most, own.last - row), 0, width});
    }
}

#define MAP_KERNELS KERNEL(map),
