/* Primitives that treat each row of a task as a small tensor: an item. An item is one row of its
 * operand, or else `size` rows of one column. The last operand is a table of sizes, as
 * algorithms/layout.py makes it. */

INLINE long place_in_item(View x, long row, long size, long element) {
    return x.width == 1 ? (row * size + element) * x.stride : row * x.stride + element;
}

INLINE global real *in_item(View x, long row, long size, long element) {
    return (global real *)x.data + place_in_item(x, row, size, element);
}

/* Nested loops over a source item, the outermost first. They visit `visited` elements. */
typedef struct {
    long count, step, inner; /* `inner` elements are visited in each turn */
} WalkLoop;

typedef struct {
    long source_size, visited, start, loop_count;
} Walk;

INLINE Walk walk_of(View table) { return *(global const Walk *)table.data; }
INLINE WalkLoop loop_of(View table, int k) { return ((global const WalkLoop *)(table.data + sizeof(Walk)))[k]; }

/* out = the elements of x that the walk visits. They may be of any dtype. */
PRIMITIVE take(Task t, View out, View x, View table) {
    const Walk walk = walk_of(table);
    const WalkLoop innermost = loop_of(table, walk.loop_count - 1);
    EACH_RUN(row, begin, walk.visited, RUN) {
        const long end = min(begin + RUN, walk.visited);
        for (long visit = begin; visit < end;) {
            long source = walk.start, left = visit, turn = 0;
            for (int k = 0; k < walk.loop_count; k++) {
                const WalkLoop loop = loop_of(table, k);
                turn = left / loop.inner, left -= turn * loop.inner, source += turn * loop.step;
            }
            for (; turn < innermost.count && visit < end; turn++, visit++, source += innermost.step)
                set_integer(out, place_in_item(out, row, walk.visited, visit),
                            integer_at(x, place_in_item(x, row, walk.source_size, source)));
        }
    }
}

/* What `collect` leaves where the walk never comes. */
PRIMITIVE clear_items(Task t, View out, View table) {
    const long size = walk_of(table).source_size;
    EACH_CELL(row, element, size) *in_item(out, row, size, element) = t.numbers[0] ? -INFINITY : 0;
}

/* Where turn `number` of some of the loops is: x in the visits, and y in the source. Those loops are
 * the ones that move, or else the ones that stand still, but for `skipped`. */
INLINE long2 turn_among(View table, long number, bool moving, int skipped) {
    long2 at = 0;
    for (int k = walk_of(table).loop_count - 1; k >= 0; k--) {
        const WalkLoop loop = loop_of(table, k);
        if ((loop.step != 0) != moving || k == skipped) continue;
        at += number % loop.count * (long2)(loop.inner, loop.step);
        number /= loop.count;
    }
    return at;
}

/* The reverse of take: each element of out is the sum, or by the number the largest, of the elements
 * of x at whose turn the walk visits it. Loops with a step of 0 come back to the same element, and
 * members share the longest of them. */
PRIMITIVE collect(Task t, View out, View x, View table) {
    const Walk walk = walk_of(table);
    const bool largest = t.numbers[0];
    WalkLoop longest = {1, 0, 0};
    int shared_loop = -1;
    long reached = walk.visited > 0;
    for (int k = 0; k < walk.loop_count; k++) {
        const WalkLoop loop = loop_of(table, k);
        if (loop.step) reached *= loop.count;
        else if (loop.count > longest.count) longest = loop, shared_loop = k;
    }
    const long repeats = reached ? walk.visited / reached / longest.count : 0;
    const int slices = slices_for(longest.count);
    EACH_TURN(turn, (t.last - t.first) * reached, slices) {
        const long piece = row_in_turn(t, turn, slices), row = reached ? t.first + piece / reached : t.last;
        const long2 at = reached ? turn_among(table, piece % reached, true, -1) : 0;
        Sum sum = {0, 0};
        real best = -INFINITY;
        EACH_OF(repeat, 0, row < t.last ? repeats : 0, 1) {
            const long first = at.x + turn_among(table, repeat, false, shared_loop).x;
            EACH_OF(block, t.member % slices, longest.count, TERMS_PER_BLOCK * slices) {
                real part = largest ? best : 0;
                EACH_OF(k, block, min(block + TERMS_PER_BLOCK * slices, longest.count), slices) {
                    const real next = *in_item(x, row, walk.visited, first + k * longest.inner);
                    part = largest ? MAXIMUM(next, part) : part + next;
                }
                best = part, sum = plus(sum, part);
            }
        }
        const vec result = across(t, largest ? (vec)best : sum.total, slices, 1, largest);
        if (row < t.last && t.member % slices == 0)
            store_some(in_item(out, row, walk.source_size, walk.start + at.y), result, 1);
    }
}

/* Each item is [count, inner], and is summed along its first axis, in order. The numbers say whether
 * an element is left out of its own sum, and whether to begin at the end. */
PRIMITIVE running_sum(Task t, View out, View x, View sizes) {
    const long count = entry(sizes, 0), inner = entry(sizes, 1);
    EACH_CELL(row, j, inner) {
        real sum = 0;
        for (long k = 0; k < count; k++) {
            const long at = (t.numbers[1] ? count - 1 - k : k) * inner + j;
            const real before = sum;
            sum += *in_item(x, row, count * inner, at);
            *in_item(out, row, count * inner, at) = t.numbers[0] ? before : sum;
        }
    }
}

/* For small items: out [height, width] = a [height, depth] @ b [depth, width]. The numbers say which
 * is transposed. */
PRIMITIVE batched_mat_mul(Task t, View out, View a, View b, View sizes) {
    const long height = entry(sizes, 0), depth = entry(sizes, 1), width = entry(sizes, 2);
    EACH_CELL(row, at, height * width) {
        const long i = at / width, j = at % width;
        real sum = 0;
        _Pragma("unroll 4") for (long k = 0; k < depth; k++)
            sum += *in_item(a, row, height * depth, t.numbers[0] ? k * height + i : i * depth + k) *
                   *in_item(b, row, depth * width, t.numbers[1] ? j * depth + k : k * width + j);
        *in_item(out, row, height * width, at) = sum;
    }
}
