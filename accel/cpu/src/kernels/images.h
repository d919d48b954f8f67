/* Convolution and pooling, over any number of axes.
 *
 * An image is one plane after another, a plane for each channel. The last operand of each kernel is
 * a table, int32 [elements, places]: where in a plane each element of the window at each place
 * lies, or -1 in the padding. Strides, dilation and the number of axes are all in that table.
 *
 * A convolution is a matrix product with the unfolded image, which has a row for each element of
 * each channel and a column for each place. A worker unfolds only a block of it at a time:
 *
 *     response [filters, places] = filter [filters, unfolded rows] @ unfolded [unfolded rows, places]
 *
 * With groups, each run of filters meets its own run of rows. */

enum { UNFOLDED_ROWS = 288, PLACE_BLOCK = 512 / sizeof(real), FILTER_BLOCK = 128, FEW_FILTERS = 4 };
enum { UNFOLDED_BLOCK = UNFOLDED_ROWS * PLACE_BLOCK };

_Static_assert(PLACE_BLOCK % PANEL == 0 && FILTER_BLOCK % PANEL == 0, "blocks are whole panels");
_Static_assert((UNFOLDED_BLOCK + (UNFOLDED_ROWS + PLACE_BLOCK) * FILTER_BLOCK) * sizeof(real) <= RF_SCRATCH_BYTES &&
                   2 * UNFOLDED_BLOCK * sizeof(real) <= RF_SCRATCH_BYTES,
               "the blocks fit into a worker's scratch");

typedef struct {
    const int32_t *table;
    int64_t plane, elements, places;
} windows;

typedef struct {
    windows windows;
    int64_t rows;                      /* of the unfolded image */
    int64_t group_rows, group_filters;
} filtering;

INLINE windows windows_of(const rf_task *task) {
    const double *numbers = task->instruction->numbers;
    const rf_view *table = &task->views[task->instruction->operand_count - 1];
    return (windows){(const int32_t *)table->data, numbers[0], numbers[1], numbers[2]};
}

INLINE filtering filtering_of(const rf_task *task) {
    const double *numbers = task->instruction->numbers;
    const int64_t channels = numbers[3], filters = numbers[4], groups = numbers[5];
    const windows w = windows_of(task);
    return (filtering){w, channels * w.elements, channels / groups * w.elements, filters / groups};
}

/* Walks `range` in blocks of at most `size`. */
#define EACH_BLOCK(name, range, size)                                                        \
    for (rf_range name = {(range).first, rf_min((range).first + (size), (range).last)};      \
         name.first < name.last; name = (rf_range){name.last, rf_min(name.last + (size), (range).last)})

/* Walks the unfolded rows `ks` a group at a time. */
#define EACH_GROUP(name, ks, f)                                                                    \
    for (rf_range name = {(ks).first, rf_min(((ks).first / (f).group_rows + 1) * (f).group_rows, (ks).last)}; \
         name.first < name.last; name = (rf_range){name.last, rf_min(name.last + (f).group_rows, (ks).last)})

INLINE int64_t length_of(rf_range range) { return range.last - range.first; }

/* Where an element of the windows at LANES places lies, from `place` up to `end`. */
INLINE mask window_offsets(windows w, int64_t element, int64_t place, int64_t end) {
    typedef int32_t entries __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    const int32_t *from = w.table + element * w.places;
    if (place + LANES <= end) return __builtin_convertvector(*(const entries *)(from + place), mask);
    mask offsets = (mask){0} - 1;
    for (int lane = 0; place + lane < end; lane++) offsets[lane] = from[place + lane];
    return offsets;
}

/* The lanes `where` of a vector at `at`, in an image of `size`. The others may hold anything. */
INLINE vec load_within(const real *image, int64_t size, int64_t at, mask where) {
    if (__builtin_expect(at >= 0 && at + LANES <= size, 1)) return load(image + at);
    vec v = splat(0);
    for (int lane = 0; lane < LANES; lane++)
        if (where[lane]) v[lane] = image[at + lane];
    return v;
}

INLINE void add_within(real *image, int64_t size, int64_t at, mask where, vec v) {
    if (__builtin_expect(at >= 0 && at + LANES <= size, 1))
        return store(image + at, load(image + at) + choose(where, v, splat(0)));
    for (int lane = 0; lane < LANES; lane++)
        if (where[lane]) image[at + lane] += v[lane];
}

/* Copies rows `ks` and places `ps` of the unfolded image into `block`, or if `folding`, adds the
 * block onto the image. Element (k, p) of a block is at k * stride + p / PANEL * panel_step + p % PANEL.
 *
 * Neighbouring places mostly read neighbouring elements. So a vector is put together from a few
 * whole loads, one for each distance between its lanes and their offsets, and those distances
 * serve every channel. */
INLINE void move_windows(const int folding, real *image, filtering f, rf_range ks, rf_range ps, real *block,
                         int64_t stride, int64_t panel_step) {
    const windows w = f.windows;
    const int64_t size = f.rows / w.elements * w.plane, step = w.elements * stride;
    mask lanes;
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    for (int64_t k = ks.first; k < rf_min(ks.first + w.elements, ks.last); k++) {
        const int64_t channels = rf_ceil_div(ks.last - k, w.elements), element = k % w.elements;
        const int64_t start = k / w.elements * w.plane;
        for (int64_t p = 0; p < rf_ceil_div(length_of(ps), PANEL) * PANEL; p += LANES) {
            real *held = block + (k - ks.first) * stride + p / PANEL * panel_step + p % PANEL;
            const mask offsets = window_offsets(w, element, ps.first + p, ps.last), shifts = offsets - lanes;
            mask left = offsets >= 0;
            int is_begun = 0;
            for (int lane = 0; lane < LANES; lane++) {
                if (!left[lane]) continue;
                const mask where = left & (shifts == shifts[lane]);
                left &= ~where;
                for (int64_t c = 0, at = start + shifts[lane]; c < channels; c++, at += w.plane)
                    if (folding)
                        add_within(image, size, at, where, load(held + c * step));
                    else
                        store(held + c * step, choose(where, load_within(image, size, at, where),
                                                      is_begun ? load(held + c * step) : splat(0)));
                is_begun = 1;
            }
            for (int64_t c = 0; !folding && !is_begun && c < channels; c++) store(held + c * step, splat(0));
        }
    }
}

static void unfold(real *image, filtering f, rf_range ks, rf_range ps, real *block, int64_t stride,
                   int64_t panel_step) {
    move_windows(0, image, f, ks, ps, block, stride, panel_step);
}

static void fold(real *image, filtering f, rf_range ks, rf_range ps, real *block) {
    move_windows(1, image, f, ks, ps, block, PLACE_BLOCK, PANEL);
}

static void multiply_rows(int64_t rows, int64_t columns, int64_t depth, strided a, panels b, target out) {
    for (int64_t taken; rows > 0; rows -= taken, a.data += taken * a.row_step, out.data += taken * out.stride)
        strip(taken = strip_rows(rows), columns, depth, a, b, out);
}

/* One row of responses, as the matrix [filters, places] from the first filter of `k`'s group on. */
INLINE rf_view group_response(const rf_view *responses, int64_t row, filtering f, int64_t k) {
    real *first = row_of(responses, row) + k / f.group_rows * f.group_filters * f.windows.places;
    return (rf_view){.data = (char *)first, .stride = f.windows.places, .width = f.windows.places};
}

/* Where the filter meets unfolded row `k`, for the first filter of its group. */
INLINE real *filter_column(const rf_view *filter, filtering f, int64_t k) {
    return row_of(filter, k / f.group_rows * f.group_filters) + k % f.group_rows;
}

/* responses [rows, filters * places] from images [rows, channels * plane] and the filter. */
static void convolve(const rf_task *task) {
    const filtering f = filtering_of(task);
    const rf_view *filter = &task->views[2];
    const int64_t places = f.windows.places, blocks = rf_ceil_div(places, PLACE_BLOCK);
    const rf_range own = rf_part(task->first * blocks, task->last * blocks, task->worker, task->workers);
    real *unfolded = (real *)task->scratch;
    for (int64_t piece = own.first; piece < own.last; piece++) {
        const int64_t row = piece / blocks, place = piece % blocks * PLACE_BLOCK;
        const rf_range ps = {place, rf_min(place + PLACE_BLOCK, places)};
        EACH_BLOCK(ks, ((rf_range){0, f.rows}), UNFOLDED_ROWS) {
            const int64_t panel_step = length_of(ks) * PANEL;
            unfold(row_of(&task->views[1], row), f, ks, ps, unfolded, PANEL, panel_step);
            EACH_GROUP(gs, ks, f) {
                const rf_view response = group_response(&task->views[0], row, f, gs.first);
                multiply_rows(f.group_filters, length_of(ps), length_of(gs),
                              (strided){filter_column(filter, f, gs.first), filter->stride, 1},
                              (panels){unfolded + (gs.first - ks.first) * PANEL, panel_step},
                              (target){row_of(&response, 0) + place, places, gs.first % f.group_rows > 0});
            }
        }
    }
}

/* images from responses and the filter: the transpose of `convolve`. */
static void convolve_back(const rf_task *task) {
    const filtering f = filtering_of(task);
    const rf_view *filter = &task->views[2];
    const rf_range own = rf_own_rows(task);
    real *unfolded = (real *)task->scratch, *packed = unfolded + UNFOLDED_BLOCK;
    for (int64_t row = own.first; row < own.last; row++) {
        real *image = row_of(&task->views[0], row);
        fill(image, 0, task->width);
        EACH_BLOCK(ps, ((rf_range){0, f.windows.places}), PLACE_BLOCK)
        EACH_BLOCK(ks, ((rf_range){0, f.rows}), UNFOLDED_ROWS) {
            EACH_GROUP(gs, ks, f)
            EACH_BLOCK(ms, ((rf_range){0, f.group_filters}), UNFOLDED_ROWS) {
                const rf_view response = group_response(&task->views[1], row, f, gs.first);
                const real *weights = filter_column(filter, f, gs.first) + ms.first * filter->stride;
                pack_panels(packed, &response, 0, ms, ps);
                multiply_rows(length_of(gs), rf_ceil_div(length_of(ps), PANEL) * PANEL, length_of(ms),
                              (strided){weights, 1, filter->stride}, (panels){packed, length_of(ms) * PANEL},
                              (target){unfolded + (gs.first - ks.first) * PLACE_BLOCK, PLACE_BLOCK, ms.first > 0});
            }
            fold(image, f, ks, ps, unfolded);
        }
    }
}

/* sums [rows, FILTER_BLOCK] += unfolded [rows, PLACE_BLOCK] @ the transpose of response[ms, ps]. */
static void add_correlations(real *sums, const real *unfolded, int64_t rows, const rf_view *response,
                             rf_range ms, rf_range ps, real *packed) {
    if (length_of(ms) < FEW_FILTERS) { /* a panel would be mostly padding */
        for (int64_t k = 0; k < rows; k++)
            for (int64_t m = ms.first; m < ms.last; m++)
                sums[k * FILTER_BLOCK + m - ms.first] +=
                    dot(unfolded + k * PLACE_BLOCK, row_of(response, m) + ps.first, length_of(ps));
        return;
    }
    pack_panels(packed, response, 1, ps, ms);
    multiply_rows(rows, rf_ceil_div(length_of(ms), PANEL) * PANEL, length_of(ps), (strided){unfolded, PLACE_BLOCK, 1},
                  (panels){packed, length_of(ps) * PANEL}, (target){sums, FILTER_BLOCK, 1});
}

/* The filter [filters, group_rows] from images and responses, summed over all rows. Each worker has
 * its own rows of the unfolded image. */
static void correlate(const rf_task *task) {
    const filtering f = filtering_of(task);
    const rf_view *out = &task->views[0];
    const rf_range own = rf_part(0, f.rows, task->worker, task->workers);
    real *unfolded = (real *)task->scratch, *sums = unfolded + UNFOLDED_BLOCK;
    real *packed = sums + UNFOLDED_ROWS * FILTER_BLOCK;
    EACH_BLOCK(ks, own, UNFOLDED_ROWS)
    EACH_BLOCK(ms, ((rf_range){0, f.group_filters}), FILTER_BLOCK) {
        fill(sums, 0, length_of(ks) * FILTER_BLOCK);
        for (int64_t row = task->first; row < task->last; row++)
            EACH_BLOCK(ps, ((rf_range){0, f.windows.places}), PLACE_BLOCK) {
                unfold(row_of(&task->views[1], row), f, ks, ps, unfolded, PLACE_BLOCK, PANEL);
                EACH_GROUP(gs, ks, f) {
                    const rf_view response = group_response(&task->views[2], row, f, gs.first);
                    const int64_t k = gs.first - ks.first;
                    add_correlations(sums + k * FILTER_BLOCK, unfolded + k * PLACE_BLOCK, length_of(gs),
                                     &response, ms, ps, packed);
                }
            }
        for (int64_t k = ks.first; k < ks.last; k++) {
            real *column = filter_column(out, f, k);
            for (int64_t m = ms.first; m < ms.last; m++)
                column[m * out->stride] = sums[(k - ks.first) * FILTER_BLOCK + m - ms.first];
        }
    }
}

/* The pooling kernels have a row for each plane. */

INLINE vec window_elements(const real *plane, mask offsets, real padding) {
    const mask inside = offsets >= 0, safe = offsets & inside;
    vec v = splat(0);
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) v[lane] = plane[safe[lane]];
    return choose(inside, v, splat(padding));
}

/* The maxima of the windows at LANES places, and the offset of the first element that has each. As
 * in the reference, the padding counts as -infinity, and padding alone gives the lowest float32. */
INLINE vec window_maxima(const real *plane, windows w, int64_t place, mask *winners) {
    *winners = window_offsets(w, 0, place, w.places);
    vec best = window_elements(plane, *winners, -INFINITY);
    mask any_inside = *winners >= 0;
    for (int64_t element = 1; element < w.elements; element++) {
        const mask offsets = window_offsets(w, element, place, w.places);
        const vec v = window_elements(plane, offsets, -INFINITY);
        const mask wins = ~(v <= best) & (best == best);
        best = choose(wins, v, best), *winners = (offsets & wins) | (*winners & ~wins);
        any_inside |= offsets >= 0;
    }
    return choose(any_inside, best, splat(-0x1.fffffep127));
}

/* out [rows, places] from x [rows, plane]. */
static void window_max(const rf_task *task) {
    const windows w = windows_of(task);
    const rf_range own = rf_own_rows(task);
    mask winners;
    for (int64_t row = own.first; row < own.last; row++) {
        real *out = row_of(&task->views[0], row);
        EACH_VECTOR(w.places, store_some(out + i, window_maxima(row_of(&task->views[1], row), w, i, &winners), n));
    }
}

/* out [rows, plane] from x [rows, plane] and the gradient of its maxima. */
static void window_max_grad(const rf_task *task) {
    const windows w = windows_of(task);
    const rf_range own = rf_own_rows(task);
    mask winners;
    for (int64_t row = own.first; row < own.last; row++) {
        real *out = row_of(&task->views[0], row);
        const real *d_maxima = row_of(&task->views[2], row);
        fill(out, 0, w.plane);
        EACH_VECTOR(w.places, window_maxima(row_of(&task->views[1], row), w, i, &winners);
                    for (int lane = 0; lane < n; lane++)
                        if (winners[lane] >= 0) out[winners[lane]] += d_maxima[i + lane]);
    }
}

/* out [rows, places] from x [rows, plane]. */
static void window_sum(const rf_task *task) {
    const windows w = windows_of(task);
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        const real *plane = row_of(&task->views[1], row);
        EACH_VECTOR(w.places, vec sum = splat(0);
                    for (int64_t element = 0; element < w.elements; element++)
                        sum += window_elements(plane, window_offsets(w, element, i, w.places), 0);
                    store_some(row_of(&task->views[0], row) + i, sum, n));
    }
}

/* out [rows, plane] from x [rows, places]: the transpose of `window_sum`. */
static void window_spread(const rf_task *task) {
    const windows w = windows_of(task);
    const rf_range own = rf_own_rows(task);
    for (int64_t row = own.first; row < own.last; row++) {
        real *out = row_of(&task->views[0], row);
        const real *x = row_of(&task->views[1], row);
        fill(out, 0, w.plane);
        for (const int32_t *offsets = w.table; offsets < w.table + w.elements * w.places; offsets += w.places)
            for (int64_t place = 0; place < w.places; place++)
                if (offsets[place] >= 0) out[offsets[place]] += x[place];
    }
}

#undef EACH_BLOCK
#undef EACH_GROUP

#define IMAGES_KERNELS                                                              \
    KERNEL(convolve), KERNEL(convolve_back), KERNEL(correlate), KERNEL(window_max), \
    KERNEL(window_max_grad), KERNEL(window_sum), KERNEL(window_spread),
