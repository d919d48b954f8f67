/* Matrix products for teams of many members. */

/* A team owns a tile of SIDE * PER elements each way, and each member PER x PER of them, in registers.
 * STEP rows of b and columns of a pass through local memory at a time, while the next are fetched. */

enum { TILE_TEAM = SIDE * SIDE, STEP = 64 / REAL_BYTES, MOST_FETCHED = 8 * STEP / SIDE };
enum { TILE_SHARED = 2 * STEP * (8 * SIDE + 4) }; /* which is also enough for `multiply_few_rows` */

/* `count` is a constant only after inlining, which is too late to keep an array in registers. */
#define EACH_UP_TO(i, count, most) UNROLLED for (int i = 0; i < (most); i++) if (i < (count))

/* A member's share of one side's slab. Neighbours take neighbours in memory, whichever way that is. */
typedef struct {
    global const real *from;
    long hop, slab_step;
    int line, k, line_hop, k_hop;
} Fetcher;

INLINE Fetcher fetcher_of(Task t, global const real *corner, long line_step, long depth_step, const int span) {
    const bool is_deep = depth_step == 1;
    Fetcher f;
    f.line = is_deep ? t.member / STEP : t.member % span, f.line_hop = is_deep ? TILE_TEAM / STEP : 0;
    f.k = is_deep ? t.member % STEP : t.member / span, f.k_hop = is_deep ? 0 : TILE_TEAM / span;
    f.from = corner + f.line * line_step + f.k * depth_step;
    f.hop = f.line_hop * line_step + f.k_hop * depth_step, f.slab_step = STEP * depth_step;
    return f;
}

INLINE void fetch(real *to, Fetcher *f, int lines, long depth_left, const int count) {
    const int depth = min(depth_left, (long)STEP);
    EACH_UP_TO(n, count, MOST_FETCHED)
        to[n] = f->line + n * f->line_hop < lines && f->k + n * f->k_hop < depth ? f->from[n * f->hop] : 0;
    f->from += f->slab_step;
}

INLINE void lay_down(local real *slab, const real *from, const Fetcher *f, const int span, const int count) {
    EACH_UP_TO(n, count, MOST_FETCHED) slab[(f->k + n * f->k_hop) * (span + 4) + f->line + n * f->line_hop] = from[n];
}

INLINE real4 scaled_onto(real a, real4 b, real4 sum) {
#pragma OPENCL FP_CONTRACT ON
    return a * b + sum;
}

INLINE real lane_of(real4 v, const int k) { return k == 0 ? v.x : k == 1 ? v.y : k == 2 ? v.z : v.w; }

/* Up to four elements of an addend. */
INLINE real4 four_of(Indexed x, long row, long j, int count) {
    if (!x.width) return 0;
    row = listed_row(x, row);
    return (real4)(elements(x, row, j), count > 1 ? elements(x, row, j + 1) : 0, count > 2 ? elements(x, row, j + 2) : 0,
                   count > 3 ? elements(x, row, j + 3) : 0);
}

/* A member's rows and columns come in fours, a quarter-tile apart, so that reads do not collide. */
INLINE void multiply_tile(Task t, const int per, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    const int span = SIDE * per, count = per * STEP / SIDE, x = t.member % SIDE * 4, y = t.member / SIDE * 4;
    const Piece piece = piece_of(t, t.team, span, span, out, a, b);
    local real *slab_a = t.shared, *slab_b = t.shared + STEP * (span + 4);
    Fetcher from_a = fetcher_of(t, piece.a, t.numbers[A_ROW], t.numbers[A_DEPTH], span);
    Fetcher from_b = fetcher_of(t, piece.b, t.numbers[B_COLUMN], t.numbers[B_DEPTH], span);
    real next_a[MOST_FETCHED], next_b[MOST_FETCHED];
    real4 sums[8][2];
    EACH_UP_TO(i, per, 8) sums[i][0] = sums[i][1] = 0;
    fetch(next_a, &from_a, piece.rows, piece.depth, count);
    fetch(next_b, &from_b, piece.columns, piece.depth, count);
    for (long left = piece.depth; left > 0; left -= STEP) {
        lay_down(slab_a, next_a, &from_a, span, count);
        lay_down(slab_b, next_b, &from_b, span, count);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch(next_a, &from_a, piece.rows, left - STEP, count);
        fetch(next_b, &from_b, piece.columns, left - STEP, count);
        UNROLLED for (int k = 0; k < STEP; k++) {
            real4 as[2], bs[2];
            EACH_UP_TO(h, per / 4, 2) {
                as[h] = *(local const real4 *)(slab_a + k * (span + 4) + h * 4 * SIDE + y);
                bs[h] = *(local const real4 *)(slab_b + k * (span + 4) + h * 4 * SIDE + x);
            }
            EACH_UP_TO(i, per, 8)
                EACH_UP_TO(h, per / 4, 2)
                    sums[i][h] = scaled_onto(lane_of(as[i / 4], i % 4), bs[h], sums[i][h]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    real4 results[8 * 2]; /* a copy, so that the loop over it need not be unrolled */
    EACH_UP_TO(n, per * per / 4, 16) results[n] = sums[n / (per / 4)][n % (per / 4)];
    _Pragma("nounroll") for (int n = 0; n < per * per / 4; n++) {
        const int i = n / (per / 4), row = i / 4 * 4 * SIDE + y + i % 4, j = n % (per / 4) * 4 * SIDE + x;
        const int count = row < piece.rows ? piece.columns - j : 0;
        if (count <= 0) continue;
        real4 v = results[n];
        v += four_of(p, piece.i + row, piece.j + j, count) + four_of(q, piece.i + row, piece.j + j, count) +
             four_of(r, piece.i + row, piece.j + j, count);
        global real *to = piece.out + row * out.stride + j;
        if (count >= 4 && (size_t)to % sizeof(real4) == 0)
            *(global real4 *)to = v;
        else
            UNROLLED for (int k = 0; k < 4; k++) if (k < count) to[k] = lane_of(v, k);
    }
}

/* There is one team for each piece. */
TILED multiply_large(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) { multiply_tile(t, 8, out, a, b, p, q, r); }
TILED multiply_small(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) { multiply_tile(t, 4, out, a, b, p, q, r); }

/* Up to `most` rows from `first`, times `span` columns from `start` of a packed b. Few rows leave too
 * few sums to go round, so members also share out the depth, and then add up what they have. */
INLINE void multiply_strip(Task t, const int members, const int most, long first, long start, int span, View out,
                           View a, View b, Indexed p, Indexed q, Indexed r) {
    const int quads = span / 4, slices = min(members / quads, (int)max(t.depth / 4, 1L)), slice = t.member / quads;
    const int depth = t.depth, rows = min((long)most, t.last - first);
    const long j = start + t.member % quads * 4;
    real4 sums[FEW_ROWS];
    EACH_UP_TO(i, most, FEW_ROWS) sums[i] = 0;
    if (slice < slices && j < t.width && rows > 0) {
        global const real4 *column = (global const real4 *)(row_of(b, 0) + in_panels(t, 0, j));
        _Pragma("unroll 8") for (int k = slice; k < depth; k += slices) {
            const real4 weights = column[k * (PANEL / 4)];
            EACH_UP_TO(i, most, FEW_ROWS)
                sums[i] = scaled_onto(row_of(a, first + min(i, rows - 1))[k], weights, sums[i]);
        }
    }
    EACH_UP_TO(i, most, FEW_ROWS) ((local real4 *)t.shared)[i * members + t.member] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = t.member; at < rows * span; at += members) {
        const int i = at / span, column = at % span;
        if (start + column >= t.width) continue;
        const real added = addends(p, q, r, first + i, start + column);
        real sum = 0;
        _Pragma("unroll 4") for (int k = 0; k < slices; k++) sum += t.shared[i * members * 4 + k * span + column];
        row_of(out, first + i)[start + column] = sum + added;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* One step of a loop, on the whole device. There is a team for each strip, and the number is its span. */
TILED multiply_few_rows(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    const long down = ceil_div(t.last - t.first, FEW_ROWS);
    multiply_strip(t, TILE_TEAM, FEW_ROWS, t.first + t.team % down * FEW_ROWS, t.team / down * t.numbers[0],
                   t.numbers[0], out, a, b, p, q, r);
}

/* Each team takes whole rows, as it must if it is to go on to the next step without the others. */
PRIMITIVE multiply_own_rows(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    const long blocks = ceil_div(t.width, 4 * TEAM), span = ceil_div(t.width, 4 * blocks) * 4;
    EACH_TOGETHER(piece, (t.last - t.first) * blocks)
        multiply_strip(t, TEAM, 1, t.first + piece / blocks, piece % blocks * span, span, out, a, b, p, q, r);
}
