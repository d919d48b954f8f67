/* Work on one row at a time: sums, softmax, and picking a label's element. An index has been
 * checked, and -1 in it picks nothing. */

/* In this turn: the member's row, how much of it is its to read, and its first column. */
#define OWN_SLICE(count)                                     \
    const long row = t.first + row_in_turn(t, turn, slices); \
    const long end = row < t.last ? (count) : 0, begin = t.member % slices * LANES
#define EACH_OWN_VECTOR(j) EACH_OF(j, begin, end, slices * LANES)

INLINE real total_across(Task t, Sum sum, int slices) { return sum_of_lanes(across(t, sum.total, slices, 1, false)); }

PRIMITIVE row_sum(Task t, View out, View x) {
    const int slices = slices_for(t.depth);
    EACH_TURN(turn, t.last - t.first, slices) {
        OWN_SLICE(t.depth);
        Sum sum = {0, 0};
        ADD_UP(sum, j, begin, end, slices * LANES, load_some(row_of(x, row) + j, end - j, 0));
        const real total = total_across(t, sum, slices);
        if (row < t.last && !begin) *row_of(out, row) = total;
    }
}

INLINE real sum_of_addends(Indexed p, Indexed q, Indexed r, long row) {
    const Indexed all[] = {p, q, r};
    real sum = 0;
    UNROLLED for (int k = 0; k < 3; k++)
        if (all[k].data && listed_row(all[k], row) >= 0) sum += *row_of(all[k], listed_row(all[k], row));
    return sum;
}

/* A product with one column, whose elements are adjacent. */
PRIMITIVE multiply_column(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    const int slices = slices_for(t.depth);
    EACH_TURN(turn, t.last - t.first, slices) {
        OWN_SLICE(t.depth);
        Sum sum = {0, 0};
        ADD_UP(sum, j, begin, end, slices * LANES,
               load_some(row_of(a, row) + j, end - j, 0) * load_some(row_of(b, 0) + j, end - j, 0));
        const real total = total_across(t, sum, slices);
        if (row < t.last && !begin) *row_of(out, row) = total + sum_of_addends(p, q, r, row);
    }
}

enum { SOFTMAX_CLIP = 64 };

/* out may be x itself. */
PRIMITIVE softmax(Task t, View out, View x) {
    const int slices = slices_for(t.width);
    EACH_TURN(turn, t.last - t.first, slices) {
        OWN_SLICE(t.width);
        vec best = -INFINITY; /* a NaN need not win here: it will spoil the sum */
        EACH_OWN_VECTOR(j) {
            const vec next = load_some(row_of(x, row) + j, end - j, -INFINITY);
            best = next > best ? next : best;
        }
        const real largest = largest_lane(across(t, best, slices, 1, true));
        Sum sum = {0, 0};
        EACH_OWN_VECTOR(j) {
            const vec shifted = load_some(row_of(x, row) + j, end - j, -INFINITY) - largest;
            const vec weights = vec_exp(MAXIMUM(shifted, (vec)-SOFTMAX_CLIP));
            store_some(row_of(out, row) + j, weights, end - j);
            sum = plus(sum, weights); /* a spare lane's exp(-64) is lost beside the largest's 1 */
        }
        const real scale = 1 / total_across(t, sum, slices);
        EACH_OWN_VECTOR(j)
            store_some(row_of(out, row) + j, scale * load_some(row_of(out, row) + j, end - j, 0), end - j);
    }
}

PRIMITIVE softmax_grad(Task t, View out, View p, View d) {
    const int slices = slices_for(t.width);
    EACH_TURN(turn, t.last - t.first, slices) {
        OWN_SLICE(t.width);
        Sum sum = {0, 0};
        ADD_UP(sum, j, begin, end, slices * LANES,
               load_some(row_of(p, row) + j, end - j, 0) * load_some(row_of(d, row) + j, end - j, 0));
        const real mean = total_across(t, sum, slices);
        EACH_OWN_VECTOR(j)
            store_some(row_of(out, row) + j, elements(p, row, j) * (elements(d, row, j) - mean), end - j);
    }
}

/* out may be p itself, so the label's element is read before any is written. */
PRIMITIVE picked_softmax_grad(Task t, View out, View p, View column, View index) {
    const int slices = slices_for(t.width);
    EACH_TURN(turn, t.last - t.first, slices) {
        OWN_SLICE(t.width);
        const long label = end ? entry(index, row) : -1;
        const real weight = label < 0 ? 0 : *row_of(column, row) * row_of(p, row)[label];
        MEET();
        EACH_OWN_VECTOR(j) {
            store_some(row_of(out, row) + j, -weight * elements(p, row, j), end - j);
            if (label >= j && label < j + LANES) row_of(out, row)[label] += weight;
        }
    }
}

PRIMITIVE pick(Task t, View out, View x, View index) {
    EACH_ROW(row) *row_of(out, row) = entry(index, row) < 0 ? 1 : row_of(x, row)[entry(index, row)];
}

PRIMITIVE place(Task t, View out, View column, View index) {
    EACH_CELL(row, j, t.width) row_of(out, row)[j] = j == entry(index, row) ? *row_of(column, row) : 0;
}
