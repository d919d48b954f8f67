/* Work down columns: over all rows, over sequences, or over the rows that an index sends to one
 * place. No float is added atomically. Each sum has one owner and one order, so results repeat. */

enum { COLUMNS_TOGETHER = TEAM < 32 ? TEAM : 32, SLICES_OF_SEQUENCE = 8 };

/* Each row of out sums a segment of x, or without offsets, all `depth` rows. */
INLINE void sum_segments(Task t, View out, View x, global const long *offsets, bool has_offsets, int most_slices) {
    const int columns = power_for(t.width, COLUMNS_TOGETHER), slices = min(TEAM / columns, most_slices);
    const long blocks = ceil_div(t.width, columns * LANES);
    EACH_TURN(turn, (t.last - t.first) * blocks, columns * slices) {
        const long piece = row_in_turn(t, turn, columns * slices), row = t.first + piece / blocks;
        const long j = (piece % blocks * columns + t.member % columns) * LANES;
        const int slice = t.member / columns % slices;
        const bool is_live = row < t.last && j < t.width;
        const long begin = is_live && has_offsets ? offsets[row] : 0;
        const long end = !is_live ? 0 : has_offsets ? offsets[row + 1] : t.depth;
        Sum sum = {0, 0};
        ADD_UP(sum, k, begin + slice, end, slices, load_some(row_of(x, k) + j, t.width - j, 0));
        const vec total = across(t, sum.total, slices, columns, false);
        if (is_live && !slice) store_some(row_of(out, row) + j, total, t.width - j);
    }
}

PRIMITIVE column_sum(Task t, View out, View x) { sum_segments(t, out, x, 0, false, TEAM); }

PRIMITIVE segment_sum(Task t, View out, View x, View offsets) {
    sum_segments(t, out, x, (global const long *)offsets.data, true, SLICES_OF_SEQUENCE);
}

/* An empty sequence gives zeros. */
PRIMITIVE segment_max(Task t, View out, View x, View offsets) {
    EACH_VECTOR(row, j, t.width) {
        const long begin = entry(offsets, row), end = entry(offsets, row + 1);
        vec best = begin < end ? -INFINITY : 0;
        _Pragma("unroll 4") for (long k = begin; k < end; k++) {
            const vec next = load_some(row_of(x, k) + j, t.width - j, 0);
            best = MAXIMUM(next, best);
        }
        store_some(row_of(out, row) + j, best, t.width - j);
    }
}

/* out and x have a row per row of a sequence; maxima and their gradient have one per sequence. */
PRIMITIVE segment_max_grad(Task t, View out, View x, View maxima, View d_maxima, View offsets) {
    EACH_VECTOR(row, j, t.width) {
        const vec largest = elements(maxima, row, j);
        vec unclaimed = elements(d_maxima, row, j);
        EACH_OF(k, entry(offsets, row), entry(offsets, row + 1), 1) {
            const vec value = elements(x, k, j);
            store_some(row_of(out, k) + j, value == largest || value != value ? unclaimed : (vec)0, t.width - j);
            unclaimed = value == largest || value != value ? (vec)0 : unclaimed;
        }
    }
}

/* The row for x[k], or -1. With `firsts`, that is where its id is first listed. */
INLINE long target_of(View index, View firsts, long k) {
    const long id = entry(index, k);
    return id >= 0 && firsts.data ? ((global const int *)firsts.data)[id] : id;
}

INLINE void send_row(Task t, global real *to, global const real *from, bool replaces) {
    EACH_OF(j, t.member * LANES, t.width, TEAM * LANES) {
        const vec old = replaces ? (vec)0 : load_some(to + j, t.width - j, 0);
        store_some(to + j, old + load_some(from + j, t.width - j, 0), t.width - j);
    }
}

/* out[index[k]] += x[k] for each k below depth, in order; or if the number says so, = x[k], from the
 * last k to the first. Rows of out are dealt among the teams, and columns among the members. Each
 * team reads the whole index, TEAM entries at a time, and marks those that are its own. */
PRIMITIVE send_rows(Task t, View out, View x, View index, View firsts) {
    const bool replaces = t.numbers[0];
    const long start = replaces ? t.depth - 1 : 0, direction = replaces ? -1 : 1;
    EACH_OF(passed, 0, t.depth, TEAM) {
        const long own = passed + t.member;
        const long row = own < t.depth ? target_of(index, firsts, start + direction * own) : -1;
        const bool is_ours = row >= 0 && (uint)row % (uint)t.teams == t.team;
#if TEAM == 1
        if (is_ours) send_row(t, row_of(out, row), row_of(x, start + direction * own), replaces);
#else
        enum { WORDS = (TEAM + 31) / 32 };
        local uint *marks = (local uint *)t.shared;
        if (t.member < WORDS) marks[t.member] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_ours) atomic_or(marks + t.member / 32, 0x80000000u >> t.member % 32);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int word = 0; word < WORDS && t.member < t.width; word++)
            for (uint left = marks[word]; left; left ^= 0x80000000u >> clz(left)) {
                const long k = start + direction * (passed + 32 * word + clz(left));
                send_row(t, row_of(out, target_of(index, firsts, k)), row_of(x, k), replaces);
            }
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

/* Run twice, with the number 0 and then 1, this leaves for each listed id where it is first listed. */
PRIMITIVE find_firsts(Task t, View firsts, View index) {
    EACH_ROW(k) {
        if (entry(index, k) < 0) continue;
        global int *first = (global int *)firsts.data + entry(index, k);
        if (t.numbers[0])
            atomic_min(first, (int)k);
        else
            atomic_xchg(first, INT_MAX);
    }
}
