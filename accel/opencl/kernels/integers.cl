/* Integers and booleans, conversions, and copies of any dtype. */

/* The host numbers them in this order. */
enum Exact { COPY, ADD, SUB, MUL, DIV, MOD, MAX, MIN, LESS_THAN, LESS_EQUAL, EQUAL, NOT_EQUAL };

/* Where an element is, or -1 in a row that the index does not list. One column repeats. */
INLINE long position_in(Indexed x, long row, long j) {
    row = listed_row(x, row);
    return row < 0 ? -1 : row * x.stride + (x.width == 1 ? 0 : j);
}

/* Sums and products wrap around, as NumPy's do. Dividing by zero fails the run. */
INLINE long on_integers(Task t, int function, long a, long b) {
    if ((function == DIV || function == MOD) && b == 0) {
        fail(t);
        return 0;
    }
    switch (function) {
        case COPY: return a;
        case ADD: return (ulong)a + b;
        case SUB: return (ulong)a - b;
        case MUL: return (ulong)a * b;
        case DIV: return b == -1 ? (long)-(ulong)a : a / b;
        case MOD: return b == -1 ? 0 : a % b;
        case MAX: return max(a, b);
        case MIN: return min(a, b);
        case LESS_THAN: return a < b;
        case LESS_EQUAL: return a <= b;
        case EQUAL: return a == b;
        default: return a != b;
    }
}

INLINE bool compare_floats(int function, real a, real b) {
    if (function == LESS_THAN) return a < b;
    if (function == LESS_EQUAL) return a <= b;
    return (a == b || fabs(a - b) < LITERAL(1e-8)) == (function == EQUAL);
}

INLINE real real_at(View x, long at) { return at < 0 ? 0 : ((global const real *)x.data)[at]; }

/* out = function(a, b), where out holds integers or booleans. */
PRIMITIVE exact_map(Task t, View out, Indexed a, Indexed b) {
    EACH_CELL(row, j, t.width) {
        const long at_a = position_in(a, row, j), at_b = position_in(b, row, j);
        set_integer(out, row * out.stride + j,
                    is_float(a) ? compare_floats(t.numbers[0], real_at(a, at_a), real_at(b, at_b))
                                : on_integers(t, t.numbers[0], integer_at(a, at_a), integer_at(b, at_b)));
    }
}

/* Each row of out folds `depth` rows of x. The numbers: the function, and what to begin with, which
 * must change nothing. */
PRIMITIVE exact_fold(Task t, View out, View x) {
    const int slices = min(slices_for(t.depth * t.width), 64);
    local long *parts = (local long *)t.shared;
    EACH_TURN(turn, t.last - t.first, slices) {
        const long row = t.first + row_in_turn(t, turn, slices);
        long result = t.numbers[1];
        EACH_OF(k, t.member % slices, row < t.last ? t.depth * t.width : 0, slices)
            result = on_integers(t, t.numbers[0], result,
                                 integer_at(x, (row * t.depth + k / t.width) * x.stride + k % t.width));
        parts[t.member] = result;
        MEET();
        if (row < t.last && t.member % slices == 0) {
            for (int k = 1; k < slices; k++) result = on_integers(t, t.numbers[0], result, parts[t.member + k]);
            set_integer(out, row * out.stride, result);
        }
        MEET();
    }
}

/* Towards zero. What does not fit becomes the lowest integer. */
INLINE long whole_part(real x, int dtype) {
    if (dtype == BOOLEAN) return x != 0;
    if (dtype == INT32) return fabs(x) < 0x1p31f ? (int)x : INT_MIN;
    return fabs(x) < 0x1p63f ? (long)x : LONG_MIN;
}

INLINE real as_real(View x, long at) {
#if HAS_DOUBLE
    if (x.dtype == FLOAT64) return ((global const double *)x.data)[at];
#endif
    if (x.dtype == FLOAT32) return ((global const float *)x.data)[at];
    return integer_at(x, at);
}

/* `real` is the type of out, or else of x. */
PRIMITIVE convert(Task t, View out, View x) {
    EACH_CELL(row, j, t.width) {
        const long from = row * x.stride + j, to = row * out.stride + j;
        if (is_float(out))
            ((global real *)out.data)[to] = as_real(x, from);
        else
            set_integer(out, to, is_float(x) ? whole_part(real_at(x, from), out.dtype) : integer_at(x, from));
    }
}

/* out = x, or x[index]. A row that the index does not list becomes -1, or false. */
PRIMITIVE copy_rows(Task t, View out, View x, View index) {
    EACH_CELL(row, j, t.width) {
        const long source = index.data ? entry(index, row) : row;
        const long nothing = out.dtype == BOOLEAN ? 0 : -1;
        set_integer(out, row * out.stride + j, source < 0 ? nothing : integer_at(x, source * x.stride + j));
    }
}

/* Each element gets the bits of the number. */
PRIMITIVE fill_rows(Task t, View out) {
    EACH_CELL(row, j, t.width) set_integer(out, row * out.stride + j, t.numbers[0]);
}

/* out = upper, which has `depth` rows, and below it lower. */
PRIMITIVE join_rows(Task t, View out, View upper, View lower) {
    EACH_CELL(row, j, t.width)
        set_integer(out, row * out.stride + j,
                    row < t.depth ? integer_at(upper, row * upper.stride + j)
                                  : integer_at(lower, (row - t.depth) * lower.stride + j));
}

/* Between x and the rows of a tensor array from `depth` on. The numbers say whether x is written,
 * and whether this is a gradient's move: adding to the array, or leaving zeros in it. */
PRIMITIVE move_slots(Task t, View slots, View x) {
    EACH_CELL(row, j, t.width) {
        const long held = (t.depth + row) * t.width + j, outside = row * x.stride + j;
        if (t.numbers[0]) {
            set_integer(x, outside, integer_at(slots, held));
            if (t.numbers[1]) set_integer(slots, held, 0);
        } else if (t.numbers[1]) {
            ((global real *)slots.data)[held] += real_at(x, outside);
        } else {
            set_integer(slots, held, integer_at(x, outside));
        }
    }
}

/* An id outside [0, depth) fails the run, unless it is the ignored one, which becomes -1. The
 * numbers say whether there is one, and which. */
PRIMITIVE check_index(Task t, View out, View ids) {
    EACH_ROW(row) {
        const long id = integer_at(ids, row * ids.stride);
        const bool is_ignored = t.numbers[0] && id == t.numbers[1], is_valid = id >= 0 && id < t.depth;
        ((global long *)out.data)[row] = is_valid && !is_ignored ? id : -1;
        if (!is_valid && !is_ignored) fail(t);
    }
}

/* Fails the run unless every element of the column is true. */
PRIMITIVE require(Task t, View unused, View column) {
    EACH_ROW(row) if (!integer_at(column, row * column.stride)) fail(t);
}
