/* The matrix product: out [rows, width] = a [rows, depth] @ b [depth, width] + addends.
 *
 * b is cut into panels of PANEL columns, each stored row after row and padded with zeros:
 *
 *       panel 0    panel 1              A tile is up to TILE_ROWS rows of one panel. It stays in
 *     +---------+ +---------+           registers while the depth goes by, and takes one element
 *     | b[0, :] | | b[0, :] |           of each row of `a` for each row of the panel. A tile of one
 *     | b[1, :] | | b[1, :] |  ...      or two rows spans several panels, to keep as many sums
 *     |   ...   | |   ...   |           in flight.
 *
 * In a loop b is packed once, beforehand. Otherwise each worker packs a cache-sized block at a
 * time. Either way an element is summed in order, a block of depth at a time, so the number of
 * workers does not change it. */

enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = RF_VECTOR_REGISTERS / 8,
    PANEL = PANEL_VECTORS * LANES,
    DEPTH_BLOCK = 256,
    WIDTH_BLOCK = 1024 / sizeof(real),
    ROW_BLOCK = 12 * TILE_ROWS,
};

_Static_assert((2 * WIDTH_BLOCK + ROW_BLOCK) * DEPTH_BLOCK * sizeof(real) <= RF_SCRATCH_BYTES, "scratch");

/* Element (i, k) is at data[i * row_step + k * depth_step]. */
typedef struct {
    const real *data;
    int64_t row_step, depth_step;
} strided;

typedef struct {
    const real *data;
    int64_t panel_step;
} panels;

typedef struct {
    real *data;
    int64_t stride;
    int keep; /* add to what is there, rather than overwrite it */
} target;

/* `rows` and `spanned` are constants wherever this is inlined. Only `columns` are written. */
INLINE void tile(const int rows, const int spanned, int64_t columns, int64_t depth, strided a,
                 panels b, target out) {
    const int vectors = spanned * PANEL_VECTORS;
    vec sums[TILE_ROWS][8];
#define EACH_ROW _Pragma("GCC unroll 8") for (int i = 0; i < rows; i++)
#define EACH_COLUMN _Pragma("GCC unroll 8") for (int j = 0; j < vectors; j++)
    EACH_ROW EACH_COLUMN sums[i][j] = splat(0);
    EACH_ROW __builtin_prefetch(out.data + i * out.stride, 1);
    EACH_ROW __builtin_prefetch(out.data + i * out.stride + PANEL - 1, 1);
#define ONE_STEP                                                                                        \
    {                                                                                                   \
        vec row[8];                                                                                     \
        EACH_COLUMN row[j] = load(b.data + j / PANEL_VECTORS * b.panel_step + j % PANEL_VECTORS * LANES); \
        EACH_ROW EACH_COLUMN sums[i][j] += a.data[i * a.row_step] * row[j];                             \
        a.data += a.depth_step, b.data += PANEL;                                                        \
    }
    int64_t k = 0;
    if (__builtin_constant_p(a.row_step)) /* otherwise there are too few registers for this */
        for (; k + 4 <= depth; k += 4) {
            ONE_STEP ONE_STEP ONE_STEP ONE_STEP
        }
#pragma GCC unroll 2
    for (; k < depth; k++) ONE_STEP
#undef ONE_STEP
    if (columns >= vectors * LANES) {
        EACH_ROW EACH_COLUMN {
            real *to = out.data + i * out.stride + j * LANES;
            store(to, out.keep ? load(to) + sums[i][j] : sums[i][j]);
        }
        return;
    }
    real edge[TILE_ROWS][8 * LANES];
    EACH_ROW EACH_COLUMN store(edge[i] + j * LANES, sums[i][j]);
    for (int i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            out.data[i * out.stride + j] = edge[i][j] + (out.keep ? out.data[i * out.stride + j] : 0);
#undef EACH_ROW
#undef EACH_COLUMN
}

INLINE void tiles(const int rows, int64_t columns, int64_t depth, strided a, panels b, target out) {
    const int spanned = rows <= 2 ? 8 / (rows * PANEL_VECTORS) : 1;
    for (; spanned > 1 && columns >= spanned * PANEL; columns -= spanned * PANEL) {
        tile(rows, spanned, spanned * PANEL, depth, a, b, out);
        b.data += spanned * b.panel_step, out.data += spanned * PANEL;
    }
    for (; columns > 0; columns -= PANEL, b.data += b.panel_step, out.data += PANEL)
        tile(rows, 1, columns, depth, a, b, out);
}

static __attribute__((noinline)) void strip(int rows, int64_t columns, int64_t depth, strided a,
                                            panels b, target out) {
    switch (rows) {
        case 1: tiles(1, columns, depth, a, b, out); break;
        case 2: tiles(2, columns, depth, a, b, out); break;
        case 3: tiles(3, columns, depth, a, b, out); break;
        case 4: tiles(4, columns, depth, a, b, out); break;
        case 5: tiles(5, columns, depth, a, b, out); break;
        default: tiles(6, columns, depth, a, b, out);
    }
}

/* Short strips are slow, so the last two share their rows: 8 go as 4 and 4. */
INLINE int strip_rows(int64_t left) {
    return left >= 2 * TILE_ROWS ? TILE_ROWS : left > TILE_ROWS ? (left + 1) / 2 : left;
}

/* to[k * PANEL + j] = from[j * stride + k], for four j and four k. */
INLINE void transpose_four(real *to, const real *from, int64_t stride) {
    typedef real four __attribute__((vector_size(4 * sizeof(real)), aligned(1), may_alias));
    const four a = *(const four *)from, b = *(const four *)(from + stride);
    const four c = *(const four *)(from + 2 * stride), d = *(const four *)(from + 3 * stride);
    const four ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    const four cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    *(four *)to = (four){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    *(four *)(to + PANEL) = (four){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    *(four *)(to + 2 * PANEL) = (four){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    *(four *)(to + 3 * PANEL) = (four){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

/* Packs rows `ks` and columns `js` of b, or of its transpose. */
static void pack_panels(real *to, const rf_view *b, int transposed, rf_range ks, rf_range js) {
    const int64_t depth = ks.last - ks.first, width = js.last - js.first;
    if (width % PANEL) memset(to + width / PANEL * PANEL * depth, 0, PANEL * depth * sizeof(real));
    if (!transposed) {
        /* A few rows at a time, so that both the reads and the writes are runs of whole lines. */
        for (int64_t k0 = 0; k0 < depth; k0 += 8)
            for (int64_t j = 0; j < width; j += PANEL)
                for (int64_t k = k0; k < rf_min(k0 + 8, depth); k++)
                    copy(to + j * depth + k * PANEL, row_of(b, ks.first + k) + js.first + j,
                         j + PANEL <= width ? PANEL : width - j);
        return;
    }
    for (int64_t j = 0; j < width; j += 4) {
        real *column = to + j / PANEL * PANEL * depth + j % PANEL;
        const real *from = row_of(b, js.first + j) + ks.first;
        int64_t k = 0;
        for (; j + 4 <= width && k + 4 <= depth; k += 4)
            transpose_four(column + k * PANEL, from + k, b->stride);
        for (; k < depth; k++)
            for (int64_t i = 0; i < rf_min(4, width - j); i++)
                column[k * PANEL + i] = from[i * b->stride + k];
    }
}

/* Part of the columns, in whole panels. */
INLINE rf_range column_part(int64_t width, int part, int parts) {
    const rf_range own = rf_part(0, rf_ceil_div(width, PANEL), part, parts);
    return (rf_range){rf_min(own.first * PANEL, width), rf_min(own.last * PANEL, width)};
}

static void pack(const rf_task *task) {
    const rf_range js = column_part(task->width, task->worker, task->workers);
    pack_panels(row_of(&task->views[0], 0) + js.first * task->depth, &task->views[1],
                task->instruction->flags & RF_TRANSPOSE_B, (rf_range){0, task->depth}, js);
}

/* The strips of a transposed `a`, each with its TILE_ROWS elements for one k side by side. */
static void pack_strips(real *to, const rf_view *a, rf_range is, rf_range ks) {
    const int64_t depth = ks.last - ks.first, rows = is.last - is.first;
    for (int64_t k = 0; k < depth; k++) {
        const real *from = row_of(a, ks.first + k) + is.first;
        for (int64_t i = 0; i < rows; i += 64 / sizeof(real)) __builtin_prefetch(from + 8 * a->stride + i);
        int64_t i = 0;
        for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
            memcpy(to + i * depth + k * TILE_ROWS, from + i, TILE_ROWS * sizeof(real));
        for (int64_t left = 0; left < rows - i; left++)
            to[i * depth + k * TILE_ROWS + left] = from[i + left];
    }
}

/* Sets a piece of the output to the sum of the addends, which may have an index or one row. */
static void start_from_addends(const rf_task *task, rf_range is, rf_range js) {
    const int64_t count = js.last - js.first;
    for (int64_t i = is.first; i < is.last; i++) {
        real *to = row_of(&task->views[0], i) + js.first;
        int started = 0;
        for (int k = 3; k < task->instruction->operand_count; k++) {
            const real *from = indexed_row(&task->views[k], i);
            if (from && started++)
                accumulate(to, from + js.first, 1, count);
            else if (from)
                copy(to, from + js.first, count);
        }
        if (!started) fill(to, 0, count);
    }
}

/* Each strip of `a` meets every panel, where it lies. */
static void multiply_block(const rf_task *task, rf_range is, rf_range js, rf_range ks, panels b) {
    const rf_view *out = &task->views[0], *a = &task->views[1];
    const int has_addends = task->instruction->operand_count > 3;
    for (int64_t i = is.first, rows; i < is.last; i += rows) {
        rows = strip_rows(is.last - i);
        if (has_addends && ks.first == 0) start_from_addends(task, (rf_range){i, i + rows}, js);
        const target to = {row_of(out, i) + js.first, out->stride, has_addends || ks.first > 0};
        strip(rows, js.last - js.first, ks.last - ks.first, (strided){row_of(a, i) + ks.first, a->stride, 1}, b, to);
    }
}

/* A transposed `a` has to be packed anyway. So a panel stays in the first-level cache while a block
 * of strips goes by, which lets the block of b be twice as wide. */
static __attribute__((noinline)) void multiply_transposed(const rf_task *task, rf_range is, rf_range js,
                                                          rf_range ks, panels b) {
    const rf_view *out = &task->views[0];
    const int has_addends = task->instruction->operand_count > 3;
    const int64_t depth = ks.last - ks.first;
    real *strips = (real *)task->scratch + 2 * DEPTH_BLOCK * WIDTH_BLOCK;
    for (int64_t first = is.first; first < is.last; first += ROW_BLOCK) {
        const rf_range block = {first, rf_min(first + ROW_BLOCK, is.last)};
        pack_strips(strips, &task->views[1], block, ks);
        if (has_addends && ks.first == 0) start_from_addends(task, block, js);
        panels panel = b;
        for (int64_t j = js.first; j < js.last; j += PANEL, panel.data += b.panel_step)
            for (int64_t i = first, columns = rf_min(PANEL, js.last - j); i < block.last; i += TILE_ROWS) {
                const strided left = {strips + (i - first) * depth, 1, TILE_ROWS};
                const target to = {row_of(out, i) + j, out->stride, has_addends || ks.first > 0};
                if (i + TILE_ROWS <= block.last)
                    tile(TILE_ROWS, 1, columns, depth, left, panel, to);
                else
                    strip(block.last - i, columns, depth, left, panel, to);
            }
    }
}

/* to = the sum of `depth` rows, each times its weight, for up to 8 vectors of columns. */
INLINE void weigh_rows(real *to, const real *row, int64_t stride, const real *weights, int64_t depth,
                       int64_t columns) {
    vec sums[8] = {0};
    for (int64_t k = 0; k < depth; k++, row += stride)
#pragma GCC unroll 8
        for (int j = 0; j < 8; j++) {
            if (j * LANES >= columns) break;
            __builtin_prefetch(row + 8 * stride + j * LANES);
            sums[j] += weights[k] * load_some(row + j * LANES, columns - j * LANES, 0);
        }
    memcpy(to, sums, sizeof sums);
}

/* A product with one column is a dot product per row, or with `a` transposed, a sum of its rows. */
static void multiply_column(const rf_task *task) {
    const rf_view *out = &task->views[0], *a = &task->views[1], *b = &task->views[2];
    const int flags = task->instruction->flags;
    const int64_t step = flags & RF_TRANSPOSE_B ? 1 : b->stride;
    const rf_range is = rf_own_rows(task);
    real *gathered = (real *)task->scratch;
    start_from_addends(task, is, (rf_range){0, 1});
    for (int64_t k0 = 0; k0 < task->depth; k0 += DEPTH_BLOCK) {
        const int64_t depth = rf_min(DEPTH_BLOCK, task->depth - k0);
        for (int64_t k = 0; k < depth; k++) gathered[k] = row_of(b, 0)[(k0 + k) * step];
        for (int64_t i = is.first; i < is.last && !(flags & RF_TRANSPOSE_A); i++)
            *row_of(out, i) += dot(row_of(a, i) + k0, gathered, depth);
        for (int64_t i = is.first; i < is.last && flags & RF_TRANSPOSE_A; i += 8 * LANES) {
            const int64_t count = rf_min(8 * LANES, is.last - i);
            real sums[8 * LANES];
            if (count == 8 * LANES)
                weigh_rows(sums, row_of(a, k0) + i, a->stride, gathered, depth, 8 * LANES);
            else
                weigh_rows(sums, row_of(a, k0) + i, a->stride, gathered, depth, count);
            for (int64_t n = 0; n < count; n++) *row_of(out, i + n) += sums[n];
        }
    }
}

/* How many parts to cut the columns into, so that each worker's piece is nearest to a square. */
static int column_parts(const rf_task *task) {
    const int64_t rows = task->last - task->first;
    int best = 1;
    for (int parts = 2; parts <= task->workers; parts++)
        if (task->workers % parts == 0 && task->width / parts + rows * parts / task->workers <=
                                              task->width / best + rows * best / task->workers)
            best = parts;
    return best;
}

static void mat_mul(const rf_task *task) {
    if (task->width == 1) return multiply_column(task);
    const rf_view *b = &task->views[2];
    const int flags = task->instruction->flags, parts = column_parts(task);
    const rf_range is = rf_part(task->first, task->last, task->worker / parts, task->workers / parts);
    const rf_range own = column_part(task->width, task->worker % parts, parts);
    if (task->depth == 0) return start_from_addends(task, is, own);
    const int64_t depth_step = rf_ceil_div(task->depth, rf_ceil_div(task->depth, DEPTH_BLOCK)); /* even blocks */
    const int64_t width_step = flags & RF_TRANSPOSE_A ? 2 * WIDTH_BLOCK : WIDTH_BLOCK;
    for (int64_t j = own.first; j < own.last && is.first < is.last; j += width_step) {
        const rf_range js = {j, rf_min(j + width_step, own.last)};
        for (int64_t k = 0; k < task->depth; k += depth_step) {
            const rf_range ks = {k, rf_min(k + depth_step, task->depth)};
            panels packed = {(real *)task->scratch, (ks.last - k) * PANEL};
            if (flags & RF_PACKED_B)
                packed = (panels){row_of(b, 0) + j * task->depth + k * PANEL, task->depth * PANEL};
            else
                pack_panels((real *)task->scratch, b, flags & RF_TRANSPOSE_B, ks, js);
            (flags & RF_TRANSPOSE_A ? multiply_transposed : multiply_block)(task, is, js, ks, packed);
        }
    }
}

#define PRODUCT_KERNELS KERNEL(mat_mul), KERNEL(pack),
