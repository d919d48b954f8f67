/* Pooling, and the unfolding by which a convolution becomes a matrix product.
 *
 * A task's rows are planes, and its numbers are the sizes of a plane, of a window and of the places.
 * `table` is int32 [elements, places]: where in a plane each element of the window at each place
 * lies, or -1 in the padding. `readers` undoes it: for each pixel, offsets into a list that follows
 * them, of the entries of the table that name it. So each pixel can gather its own sum. */

enum { PLANE, ELEMENTS, PLACES, CHANNELS };

INLINE int pixel_of(Task t, View table, long element, long place) {
    return ((global const int *)table.data)[element * t.numbers[PLACES] + place];
}

#define EACH_READER(reader, readers, pixel)                                                        \
    for (long at = entry(readers, pixel), reader; at < entry(readers, pixel + 1) && (reader = entry(readers, at), 1); at++)

/* The first element of a window that has its maximum. The padding counts as -infinity. */
INLINE long winner_at(Task t, global const real *plane, View table, long place) {
    long winner = 0;
    real best = -INFINITY;
    for (long element = 0; element < t.numbers[ELEMENTS]; element++) {
        const int pixel = pixel_of(t, table, element, place);
        if (pixel >= 0 && ranks_below(best, plane[pixel])) best = plane[pixel], winner = element;
    }
    return winner;
}

/* As in the reference, padding alone gives the lowest float32. */
PRIMITIVE window_max(Task t, View out, View x, View table) {
    EACH_CELL(row, place, t.numbers[PLACES]) {
        real best = -INFINITY;
        bool is_inside = false;
        for (long element = 0; element < t.numbers[ELEMENTS]; element++) {
            const int pixel = pixel_of(t, table, element, place);
            if (pixel >= 0 && ranks_below(best, row_of(x, row)[pixel])) best = row_of(x, row)[pixel];
            is_inside |= pixel >= 0;
        }
        row_of(out, row)[place] = is_inside ? best : -FLT_MAX;
    }
}

PRIMITIVE window_max_grad(Task t, View out, View x, View d_maxima, View table, View readers) {
    EACH_CELL(row, pixel, t.numbers[PLANE]) {
        real sum = 0;
        EACH_READER(reader, readers, pixel) {
            const long place = reader % t.numbers[PLACES];
            if (winner_at(t, row_of(x, row), table, place) == reader / t.numbers[PLACES]) sum += row_of(d_maxima, row)[place];
        }
        row_of(out, row)[pixel] = sum;
    }
}

PRIMITIVE window_sum(Task t, View out, View x, View table) {
    EACH_CELL(row, place, t.numbers[PLACES]) {
        real sum = 0;
        for (long element = 0; element < t.numbers[ELEMENTS]; element++) {
            const int pixel = pixel_of(t, table, element, place);
            if (pixel >= 0) sum += row_of(x, row)[pixel];
        }
        row_of(out, row)[place] = sum;
    }
}

PRIMITIVE window_spread(Task t, View out, View x, View table, View readers) {
    EACH_CELL(row, pixel, t.numbers[PLANE]) {
        real sum = 0;
        EACH_READER(reader, readers, pixel) sum += row_of(x, row)[reader % t.numbers[PLACES]];
        row_of(out, row)[pixel] = sum;
    }
}

/* In these two, a row of `images` has the planes of all channels, and `unfolded` has a whole table's
 * worth for each of the task's planes. */
INLINE global real *plane_of(Task t, View images, long plane) {
    return row_of(images, plane / t.numbers[CHANNELS]) + plane % t.numbers[CHANNELS] * t.numbers[PLANE];
}

PRIMITIVE unfold(Task t, View unfolded, View images, View table) {
    EACH_RUN(row, begin, t.width, RUN) {
        global const real *plane = plane_of(t, images, row);
        EACH_OF(at, begin, min(begin + RUN, t.width), 1) {
            const int pixel = pixel_of(t, table, 0, at);
            row_of(unfolded, row - t.first)[at] = pixel < 0 ? 0 : plane[pixel];
        }
    }
}

PRIMITIVE fold(Task t, View images, View unfolded, View readers) {
    EACH_RUN(row, begin, t.width, RUN) {
        global real *plane = plane_of(t, images, row);
        EACH_OF(pixel, begin, min(begin + RUN, t.width), 1) {
            real sum = 0;
            EACH_READER(reader, readers, pixel) sum += row_of(unfolded, row - t.first)[reader];
            plane[pixel] = sum;
        }
    }
}
