/* Matrix products for teams of one. A tile is up to TILE_ROWS rows of one panel of b. It stays in
 * registers while the depth goes by. */

enum { TILE_ROWS = 6, DEPTH_BLOCK = 256, ROW_BLOCK = TILE_HEIGHT, COLUMN_BLOCK = TILE_SPAN };

#define EACH_TILE_ROW(rows) UNROLLED for (int i = 0; i < (rows); i++)

/* `rows` is a constant wherever this is inlined. */
INLINE void multiply_strip(Task t, const int rows, long first, long j, View out, View a, View b, Indexed p,
                           Indexed q, Indexed r) {
    global const vec *panel = (global const vec *)(row_of(b, 0) + in_panels(t, 0, j));
    global const real *left = row_of(a, first);
    vec sums[TILE_ROWS];
    EACH_TILE_ROW(rows) sums[i] = 0;
    _Pragma("unroll 2") for (long k = 0; k < t.depth; k++)
        EACH_TILE_ROW(rows) sums[i] = multiply_add(left[i * a.stride + k], panel[k], sums[i]);
    Lanes results[TILE_ROWS];
    EACH_TILE_ROW(rows) results[i].whole = sums[i];
    _Pragma("nounroll") for (int i = 0; i < rows; i++)
        store_some(row_of(out, first + i) + j, results[i].whole + addends(p, q, r, first + i, j), t.width - j);
}

/* b is packed. Teams share out its panels. */
PRIMITIVE multiply_own_rows(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    const long panels = ceil_div(t.width, PANEL);
    EACH_BY_TEAM(piece, ceil_div(t.last - t.first, ROW_BLOCK) * panels) {
        const long j = piece % panels * PANEL;
        long row = t.first + piece / panels * ROW_BLOCK;
        const long end = min(row + ROW_BLOCK, t.last);
        for (; end - row >= 6 && end - row != 8; row += 6) multiply_strip(t, 6, row, j, out, a, b, p, q, r);
        for (; end - row >= 4; row += 4) multiply_strip(t, 4, row, j, out, a, b, p, q, r);
        for (; end - row >= 2; row += 2) multiply_strip(t, 2, row, j, out, a, b, p, q, r);
        if (row < end) multiply_strip(t, 1, row, j, out, a, b, p, q, r);
    }
}

/* Copies `lines` lines of `depth` elements so that the `group` elements for one k are side by side. */
INLINE void interleave(real *to, global const real *from, long lines, long depth, long line_step, long depth_step,
                       const int group) {
    if (lines >= group && line_step == 1) {
        for (long k = 0; k < depth; k++) UNROLLED for (int n = 0; n < group; n++) to[k * group + n] = from[k * depth_step + n];
    } else {
        for (int n = 0; n < group; n++)
            for (long k = 0; k < depth; k++) to[k * group + n] = n < lines ? from[n * line_step + k * depth_step] : 0;
    }
}

/* Both sides are copied, a cache-sized block at a time, into the order in which they are read. */
PRIMITIVE multiply_blocks(Task t, View out, View a, View b, Indexed p, Indexed q, Indexed r) {
    real strips[ROW_BLOCK * DEPTH_BLOCK];
    vec panel[DEPTH_BLOCK];
    const long rows = t.last - t.first;
    const long height = ceil_div(ceil_div(rows, ceil_div(rows, ROW_BLOCK)), TILE_ROWS) * TILE_ROWS;
    EACH_BY_TEAM(number, pieces_in(t, height, COLUMN_BLOCK)) {
        const Piece piece = piece_of(t, number, height, COLUMN_BLOCK, out, a, b);
        EACH_OF(start, 0, max(piece.depth, 1L), DEPTH_BLOCK) {
            const long depth = min(piece.depth - start, (long)DEPTH_BLOCK);
            EACH_OF(row, 0, piece.rows, TILE_ROWS)
                interleave(strips + row * DEPTH_BLOCK, piece.a + row * t.numbers[A_ROW] + start * t.numbers[A_DEPTH],
                           piece.rows - row, depth, t.numbers[A_ROW], t.numbers[A_DEPTH], TILE_ROWS);
            EACH_OF(j, 0, piece.columns, PANEL) {
                interleave((real *)panel, piece.b + j * t.numbers[B_COLUMN] + start * t.numbers[B_DEPTH],
                           piece.columns - j, depth, t.numbers[B_COLUMN], t.numbers[B_DEPTH], PANEL);
                EACH_OF(row, 0, piece.rows, TILE_ROWS) {
                    const real *strip = strips + row * DEPTH_BLOCK;
                    vec sums[TILE_ROWS];
                    EACH_TILE_ROW(TILE_ROWS) sums[i] = 0;
                    _Pragma("unroll 2") for (long k = 0; k < depth; k++)
                        EACH_TILE_ROW(TILE_ROWS) sums[i] = multiply_add(strip[k * TILE_ROWS + i], panel[k], sums[i]);
                    EACH_TILE_ROW(TILE_ROWS) {
                        if (row + i >= piece.rows) break;
                        global real *to = piece.out + (row + i) * out.stride + j;
                        const vec before = start ? load_some(to, piece.columns - j, 0)
                                                 : addends(p, q, r, piece.i + row + i, piece.j + j);
                        store_some(to, sums[i] + before, piece.columns - j);
                    }
                }
            }
        }
    }
}
