/* Kernels that treat each row of an instruction as a small tensor: an item. The last operand is a
 * table of sizes, as algorithms/layout.py makes it. */

/* Element e is at data[e * step]. An item is one row of its operand, or else `size` rows of one
 * column. */
typedef struct {
    real *data;
    int64_t step;
} item;

INLINE item item_of(const rf_view *view, int64_t row, int64_t size) {
    return view->width == 1 ? (item){row_of(view, row * size), view->stride} : (item){row_of(view, row), 1};
}

INLINE item item_from(item x, int64_t element) { return (item){x.data + element * x.step, x.step}; }

INLINE const void *sizes_of(const rf_task *task) {
    return task->views[task->instruction->operand_count - 1].data;
}

/* Nested loops over a source item, the outermost first. They visit `visited` elements. */
typedef struct {
    int64_t count, step, inner; /* `inner` elements are visited in each turn */
} walk_loop;

typedef struct {
    int64_t source_size, visited, start, loop_count;
    walk_loop loops[];
} walk;

/* to[k * to_step] = from[k * from_step], in elements of `bytes`, which is a constant. */
INLINE void move_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     const int bytes) {
    if (to_step == 1 && from_step == 1 && count * bytes >= 32)
        memcpy(to, from, count * bytes);
    else
        for (int64_t k = 0; k < count; k++)
            memcpy(to + k * to_step * bytes, from + k * from_step * bytes, bytes);
}

static void take_loops(char *to, int64_t to_step, const char *from, int64_t from_step, int bytes,
                       const walk_loop *loop, rf_range turns) {
    const int64_t to_turn = loop->inner * to_step, from_turn = loop->step * from_step;
    to += turns.first * to_turn * bytes, from += turns.first * from_turn * bytes;
    if (loop->inner > 1)
        for (int64_t k = turns.first; k < turns.last; k++, to += to_turn * bytes, from += from_turn * bytes)
            take_loops(to, to_step, from, from_step, bytes, loop + 1, (rf_range){0, loop[1].count});
    else if (bytes == 1)
        move_run(to, to_turn, from, from_turn, turns.last - turns.first, 1);
    else if (bytes == 4)
        move_run(to, to_turn, from, from_turn, turns.last - turns.first, 4);
    else
        move_run(to, to_turn, from, from_turn, turns.last - turns.first, 8);
}

/* out = the elements of x that the walk visits. They may be of any dtype. With few items, the
 * workers share the outermost loop instead. */
static void take(const rf_task *task) {
    const rf_view *out = &task->views[0], *x = &task->views[1];
    const walk *path = sizes_of(task);
    const int bytes = rf_item_bytes(out->dtype);
    const int is_few = task->last - task->first < task->workers;
    const rf_range rows = is_few ? (rf_range){task->first, task->last} : rf_own_rows(task);
    const rf_range turns = rf_part(0, path->loops->count, task->worker, is_few ? task->workers : 1);
    const int64_t to_step = out->width == 1 ? out->stride : 1, from_step = x->width == 1 ? x->stride : 1;
    const int64_t to_item = out->stride * (out->width == 1 ? path->visited : 1);
    const int64_t from_item = x->stride * (x->width == 1 ? path->source_size : 1);
    for (int64_t row = rows.first; row < rows.last && path->visited; row++)
        take_loops(out->data + row * to_item * bytes, to_step,
                   x->data + (row * from_item + path->start * from_step) * bytes, from_step, bytes,
                   path->loops, turns);
}

INLINE vec combined(vec a, vec b, const int largest) { return largest ? maximum(a, b) : a + b; }

/* `largest` is a constant wherever this is inlined. */
INLINE void collect_run(real *to, int64_t to_step, item from, int64_t count, const int largest) {
    const real nothing = largest ? -INFINITY : 0;
    if (from.step == 1 && to_step == 1) {
        EACH_VECTOR(count, store_some(to + i, combined(load_some(to + i, n, 0),
                                                       load_some(from.data + i, n, 0), largest), n));
        return;
    }
    real lanes[LANES];
    if (from.step == 1 && to_step == 0 && count > LANES) {
        vec all = splat(nothing);
        EACH_VECTOR(count, all = combined(all, load_some(from.data + i, n, nothing), largest));
        store(lanes, all);
        from.data = lanes, count = LANES;
    }
    for (int64_t k = 0; k < count; k++, to += to_step) {
        const real x = from.data[k * from.step];
        *to = !largest ? *to + x : x > *to || x != x ? x : *to;
    }
}

static void collect_loops(item to, item from, const walk_loop *loop, int largest) {
    if (loop->inner > 1)
        for (int64_t k = 0; k < loop->count; k++)
            collect_loops(item_from(to, k * loop->step), item_from(from, k * loop->inner), loop + 1, largest);
    else if (largest)
        collect_run(to.data, loop->step * to.step, from, loop->count, 1);
    else
        collect_run(to.data, loop->step * to.step, from, loop->count, 0);
}

/* The reverse of take: each element of out is the sum, or the largest, of the elements of x at
 * whose turn the walk visits it. */
static void collect(const rf_task *task) {
    const walk *path = sizes_of(task);
    const int largest = task->instruction->numbers[0] != 0;
    const real nothing = largest ? -INFINITY : 0;
    EACH_OWN_ROW {
        const item out = item_of(&task->views[0], row, path->source_size);
        if (out.step == 1)
            fill(out.data, nothing, path->source_size);
        else
            for (int64_t k = 0; k < path->source_size; k++) out.data[k * out.step] = nothing;
        if (path->visited)
            collect_loops(item_from(out, path->start), item_of(&task->views[1], row, path->visited),
                          path->loops, largest);
    }
}

/* Each item is [count, inner], and is summed along its first axis, in order. */
static void running_sum(const rf_task *task) {
    const int64_t *sizes = sizes_of(task), count = sizes[0], inner = sizes[1];
    const int exclusive = task->instruction->numbers[0] != 0, reverse = task->instruction->numbers[1] != 0;
    EACH_OWN_ROW {
        const item out = item_of(&task->views[0], row, count * inner);
        const item x = item_of(&task->views[1], row, count * inner);
        for (int64_t j = 0; j < inner; j++) {
            real sum = 0;
            for (int64_t k = 0; k < count; k++) {
                const int64_t at = (reverse ? count - 1 - k : k) * inner + j;
                const real before = sum;
                sum += x.data[at * x.step];
                out.data[at * out.step] = exclusive ? before : sum;
            }
        }
    }
}

/* For items whose elements are not adjacent, which mat_mul cannot take. */
static void multiply_scattered(item out, item a, item b, const int64_t *sizes, int flags) {
    const int64_t height = sizes[0], depth = sizes[1], width = sizes[2];
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++) {
            double sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum += *item_from(a, flags & RF_TRANSPOSE_A ? k * height + i : i * depth + k).data *
                       *item_from(b, flags & RF_TRANSPOSE_B ? j * depth + k : k * width + j).data;
            *item_from(out, i * width + j).data = sum;
        }
}

INLINE rf_view matrix_view(item x, int64_t width) {
    return (rf_view){.data = (char *)x.data, .stride = width, .width = width,
                     .dtype = RF_DOUBLE ? RF_FLOAT64 : RF_FLOAT32};
}

/* For each item, out [height, width] = a [height, depth] @ b [depth, width]. With few items, the
 * workers share each product. */
static void batched_mat_mul(const rf_task *task) {
    const int64_t *sizes = sizes_of(task), height = sizes[0], depth = sizes[1], width = sizes[2];
    const int flip_a = task->instruction->numbers[0] != 0, flip_b = task->instruction->numbers[1] != 0;
    const int is_few = task->last - task->first < task->workers;
    const rf_range rows = is_few ? (rf_range){task->first, task->last} : rf_own_rows(task);
    const rf_instruction product = {
        .flags = RF_TRANSPOSE_A * flip_a | RF_TRANSPOSE_B * flip_b, .outputs = 1, .operand_count = 3};
    rf_task one = *task;
    one.instruction = &product, one.first = 0, one.last = height, one.width = width, one.depth = depth;
    if (!is_few) one.worker = 0, one.workers = 1;
    for (int64_t row = rows.first; row < rows.last && height && width; row++) {
        const item out = item_of(&task->views[0], row, height * width);
        const item a = item_of(&task->views[1], row, height * depth);
        const item b = item_of(&task->views[2], row, depth * width);
        const rf_view views[] = {matrix_view(out, width), matrix_view(a, flip_a ? height : depth),
                                 matrix_view(b, flip_b ? depth : width)};
        one.views = views;
        if (out.step == 1 && a.step == 1 && b.step == 1)
            mat_mul(&one);
        else if (one.worker == 0)
            multiply_scattered(out, a, b, sizes, product.flags);
    }
}

#define LAYOUT_KERNELS KERNEL(take), KERNEL(collect), KERNEL(running_sum), KERNEL(batched_mat_mul),
