/* What a primitive is given, and how work is shared out. Every program begins with this.
 *
 * A primitive is a function that a team, which is a work-group, calls together. On a GPU a team has
 * TEAM members, and neighbours take neighbouring elements. On a CPU it has one member, who takes
 * long runs of elements, LANES at a time. The results do not depend on the number of teams.
 *
 * The host wraps each primitive in a kernel, and may also call several from one generated kernel.
 * It defines the constants that this does not: see tuning.py. */

/* So that a generated kernel rounds as the interpreter does. */
#pragma OPENCL FP_CONTRACT OFF
#if HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define PRIMITIVE INLINE void
#define TILED INLINE void /* a primitive whose team is SIDE x SIDE, and shares TILE_SHARED reals */
#define UNROLLED _Pragma("unroll")
#define PASTED(a, b) a##b
#define WITH_SIZE(name, size) PASTED(name, size)

#if REAL_BYTES == 8
#define LITERAL(number) number
#else
#define LITERAL(number) number##f
#endif

typedef REAL real;
typedef WITH_SIZE(REAL, 4) real4;

enum { FLOAT32, FLOAT64, INT32, INT64, BOOLEAN };
enum { TEAM_SHARED = 4 * TEAM };

/* An operand. Its data is null if it is left out. Only an Indexed one may have an index. */
typedef struct {
    global char *data;
    global const long *index;
    long stride, width; /* in elements */
    int dtype;
} View;
typedef View Indexed;

typedef struct {
    long first, last; /* the rows to compute */
    long depth, width;
    long numbers[NUMBERS]; /* the primitive's own settings */
    long team, teams;
    int member;
    local real *shared;
    global int *failure;
} Task;

/* Later kernels then do nothing, and the host replays the run on the reference. */
INLINE void fail(Task t) { atomic_or(t.failure, 1); }

INLINE long ceil_div(long a, long b) { return (a + b - 1) / b; }
INLINE global real *row_of(View x, long row) { return (global real *)x.data + row * x.stride; }
INLINE global long *integer_row(View x, long row) { return (global long *)x.data + row * x.stride; }
INLINE long entry(View table, long at) { return ((global const long *)table.data)[at]; }
INLINE long listed_row(Indexed x, long row) { return x.index ? x.index[row] : row; }

/* The first of these steps of a scan that has no row at `seat`. No step has more than the one before. */
INLINE long end_of_seat(global const long *starts, long seat, long low, long high) {
    while (low < high) {
        const long middle = (low + high) / 2;
        if (starts[middle + 1] - starts[middle] > seat) low = middle + 1;
        else high = middle;
    }
    return low;
}

#define EACH_OF(i, begin, end, step) for (long i = (begin), i##_end = (end); i < i##_end; i += (step))
#define EACH_SEQUENCE(i) EACH_OF(i, t.first + t.team, t.last, t.teams) /* a whole team for each */
#define EACH_BY_MEMBER(i, count) EACH_OF(i, t.member, count, TEAM)

#if TEAM == 1
enum { RUN = 1024 };
#define EACH_BY_TEAM(i, count) EACH_OF(i, (count) * t.team / t.teams, (count) * (t.team + 1) / t.teams, 1)
#define EACH EACH_BY_TEAM
#define EACH_TOGETHER EACH_BY_TEAM
#define MEET() ((void)0)
#else
enum { RUN = 1 };
#define EACH_BY_TEAM(i, count) EACH_OF(i, t.team, count, t.teams)
#define EACH(i, count) EACH_OF(i, t.team * TEAM + t.member, count, t.teams * TEAM)
/* For a body with barriers. A team with nothing to do still takes one turn, past the last: PoCL's
 * compile time doubles with each barrier that might be skipped. */
#define EACH_TOGETHER(i, count) for (long i = t.team, i##_goes = 1; i##_goes; i += t.teams, i##_goes = i < (count))
#define MEET() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

/* Shares out the task's rows, each cut into runs. `j` is where a run of `row` begins. */
#define EACH_RUN(row, j, width, run)                                                        \
    EACH(row##_piece, (t.last - t.first) * ceil_div(width, run))                            \
    for (long row = t.first + row##_piece / ceil_div(width, run),                           \
              j = row##_piece % ceil_div(width, run) * (run), row##_once = 1; row##_once; row##_once = 0)
#define EACH_STEP(row, j, width, step) \
    EACH_RUN(row, j##_first, width, RUN) EACH_OF(j, j##_first, min(j##_first + RUN, (long)(width)), step)
#define EACH_CELL(row, j, width) EACH_STEP(row, j, width, 1)
#define EACH_VECTOR(row, j, width) EACH_STEP(row, j, width, LANES)
#define EACH_ROW(row) EACH_RUN(row, row##_column, 1, 1)

/* Vectors. `count` is how many elements are left in the row, and spare lanes hold `spare`. */

#if LANES == 1
typedef real vec;
INLINE vec load_some(global const real *from, long count, real spare) { return *from; }
INLINE void store_some(global real *to, vec v, long count) { *to = v; }
INLINE real sum_of_lanes(vec v) { return v; }
INLINE real largest_lane(vec v) { return v; }
#else
typedef WITH_SIZE(REAL, LANES) vec;
typedef vec __attribute__((aligned(REAL_BYTES))) unaligned_vec;
typedef union {
    vec whole;
    real lanes[LANES];
} Lanes;

static __attribute__((noinline)) void load_part(Lanes *to, global const real *from, int count, real spare) {
    to->whole = spare;
    for (int k = 0; k < count; k++) to->lanes[k] = from[k];
}

static __attribute__((noinline)) void store_part(global real *to, const Lanes *from, int count) {
    for (int k = 0; k < count; k++) to[k] = from->lanes[k];
}

INLINE vec load_some(global const real *from, long count, real spare) {
    if (count >= LANES) return *(global const unaligned_vec *)from;
    Lanes part;
    load_part(&part, from, count, spare);
    return part.whole;
}

INLINE void store_some(global real *to, vec v, long count) {
    if (count >= LANES) {
        *(global unaligned_vec *)to = v;
    } else {
        const Lanes part = {v};
        store_part(to, &part, count);
    }
}

#if LANES == 16
#define EIGHT_OF(v, combine) combine((v).lo, (v).hi)
#else
#define EIGHT_OF(v, combine) (v)
#endif
#define ADDED(a, b) ((a) + (b))
#define ALL_LANES(v, combine)                                      \
    const real4 four = combine(EIGHT_OF(v, combine).lo, EIGHT_OF(v, combine).hi); \
    return combine(combine(four.x, four.z), combine(four.y, four.w))
INLINE real sum_of_lanes(vec v) { ALL_LANES(v, ADDED); }
INLINE real largest_lane(vec v) { ALL_LANES(v, fmax); }
#endif

/* The built-in functions, for a vec. They are given half of it at a time: on a CPU with AVX-512 that
 * its compiler is too old to know, PoCL and its own library pass 64 bytes in different ways. */
#if LANES == 1
#define UNARY(name) INLINE vec vec_##name(vec a) { return name(a); }
#define BINARY(name) INLINE vec vec_##name(vec a, vec b) { return name(a, b); }
#else
#define UNARY(name) INLINE vec vec_##name(vec a) { return (vec)(name(a.lo), name(a.hi)); }
#define BINARY(name) INLINE vec vec_##name(vec a, vec b) { return (vec)(name(a.lo, b.lo), name(a.hi, b.hi)); }
#endif
UNARY(fabs) UNARY(exp)

/* As in NumPy, a NaN wins. These work on numbers and on vectors. */
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

/* NaN ranks above every number. */
INLINE bool ranks_below(real a, real b) { return a == a && !(a >= b); }

/* One rounding, where the device can do that quickly. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}

/* Columns from `j` of a row that was looked up. One column repeats, and no row gives zeros. */
INLINE vec elements(View x, long row, long j) {
    if (row < 0) return 0;
    return x.width == 1 ? (vec)*row_of(x, row) : load_some(row_of(x, row) + j, x.width - j, 0);
}

/* Operands of any dtype. */

INLINE bool is_float(View x) { return x.dtype == FLOAT32 || x.dtype == FLOAT64; }

INLINE long integer_at(View x, long at) {
    if (x.dtype == BOOLEAN) return x.data[at] != 0;
    return x.dtype == INT32 || x.dtype == FLOAT32 ? ((global const int *)x.data)[at] : entry(x, at);
}

/* With `integer_at`, this also moves the bits of floats. */
INLINE void set_integer(View x, long at, long value) {
    if (x.dtype == BOOLEAN)
        x.data[at] = value != 0;
    else if (x.dtype == INT32 || x.dtype == FLOAT32)
        ((global int *)x.data)[at] = (int)value;
    else
        ((global long *)x.data)[at] = value;
}

/* Sums. */

/* A long sum keeps what rounding has lost, so that its error does not grow with its length. */
typedef struct {
    vec total, lost;
} Sum;

enum { TERMS_PER_BLOCK = 32 };

INLINE Sum plus(Sum sum, vec term) {
    const vec restored = term + sum.lost, total = sum.total + restored;
    const Sum next = {total, vec_fabs(total) < (real)INFINITY ? restored - (total - sum.total) : (vec)0};
    return next;
}

/* Adds `term` to `sum` for each k from `begin` to below `end`. */
#define ADD_UP(sum, k, begin, end, step, term)                                                    \
    EACH_OF(k##_block, begin, end, TERMS_PER_BLOCK * (step)) {                                    \
        vec block = 0;                                                                            \
        const long k##_stop = min(k##_block + TERMS_PER_BLOCK * (step), k##_block_end);           \
        _Pragma("unroll 4") for (long k = k##_block; k < k##_stop; k += (step)) block += (term); \
        sum = plus(sum, block);                                                                   \
    }

/* The least power of two that is at least `count`, but no more than `most`. */
INLINE int power_for(long count, int most) { return count <= 1 ? 1 : count >= most ? most : 1 << (32 - clz((int)count - 1)); }

/* The sum or the largest of the values of `slices` members, who stand `apart`. Both numbers are
 * powers of two. The whole team must call this. */
INLINE vec across(Task t, vec value, int slices, int apart, bool largest) {
#if TEAM > 1
    const int place = t.member & (slices - 1) * apart;
    t.shared[t.member] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = slices * apart / 2; gap >= apart; gap /= 2) {
        if (place < gap) {
            const real other = t.shared[t.member + gap];
            t.shared[t.member] = value = largest ? MAXIMUM(value, other) : value + other;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    value = t.shared[t.member - place];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

/* How many members share a row of `count` terms. */
INLINE int slices_for(long count) { return power_for(count / 4, TEAM); }

/* Shares out `count` rows, with `slices` members to each. All members take every turn, so that they
 * can meet; one whose `row_in_turn` is past the last must touch no memory. */
#define EACH_TURN(turn, count, slices) EACH_TOGETHER(turn, ceil_div(count, TEAM / (slices)))
INLINE long row_in_turn(Task t, long turn, int slices) { return turn * (TEAM / slices) + t.member / slices; }
