/* The SIMD layer: `real`, a vector of them, and the few things that C's operators cannot say.
 * A file in levels/ sets RF_DOUBLE and RF_VECTOR_BYTES, and the compiler picks the instructions. */
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "../task.h"

#define INLINE static inline __attribute__((always_inline))

#if RF_DOUBLE
typedef double real;
typedef int64_t bits;
typedef uint64_t unsigned_bits;
#define LIBM(name) name
#else
typedef float real;
typedef int32_t bits;
typedef uint32_t unsigned_bits;
#define LIBM(name) name##f
#endif

enum { LANES = RF_VECTOR_BYTES / sizeof(real) };
typedef real vec __attribute__((vector_size(RF_VECTOR_BYTES)));
typedef bits mask __attribute__((vector_size(RF_VECTOR_BYTES)));
typedef unsigned_bits pattern __attribute__((vector_size(RF_VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(RF_VECTOR_BYTES), aligned(1), may_alias));

INLINE vec splat(real x) { return x - (vec){0}; } /* subtracting 0 keeps the sign of -0 */
INLINE vec load(const real *from) { return *(const unaligned_vec *)from; }
INLINE void store(real *to, vec v) { *(unaligned_vec *)to = v; }

INLINE vec choose(mask where, vec yes, vec no) { return (vec)(((mask)yes & where) | ((mask)no & ~where)); }

/* The x86 instruction of this name, for `vec`. */
#if RF_VECTOR_BYTES == 64
#define X86_OF(name, type) _mm512_##name##_##type
#elif RF_VECTOR_BYTES == 32
#define X86_OF(name, type) _mm256_##name##_##type
#else
#define X86_OF(name, type) _mm_##name##_##type
#endif
#if RF_DOUBLE
#define X86(name) X86_OF(name, pd)
#else
#define X86(name) X86_OF(name, ps)
#endif

/* The first `count` elements, with `rest` in the other lanes. Reads nothing beyond them. */
INLINE vec load_some(const real *from, int64_t count, real rest) {
    if (count >= LANES) return load(from);
    if (RF_FENCE_BYTES && count > 0) { /* AddressSanitizer does not see a masked load */
        volatile real ends[] = {from[0], from[count - 1]};
        (void)ends;
    }
#if defined(__x86_64__) && RF_VECTOR_BYTES == 32
    static const bits lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const mask used = (mask)load((const real *)lanes) < (bits)count;
    return choose(used, X86(maskload)(from, (__m256i)used), splat(rest));
#elif defined(__x86_64__) && RF_VECTOR_BYTES == 64
    return X86(mask_loadu)(splat(rest), count > 0 ? (1u << count) - 1 : 0, from);
#else
    vec v = splat(rest);
#pragma GCC unroll 4
    for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count) v[lane] = from[lane];
    return v;
#endif
}

/* In pieces of constant size, since a loop would become a call of memcpy. */
INLINE void store_some(real *to, vec v, int64_t count) {
    if (count >= LANES) return store(to, v);
    real lanes[LANES], *from = lanes;
    store(lanes, v);
#pragma GCC unroll 4
    for (int piece = LANES / 2; piece > 0; piece /= 2)
        if (count > 0 && count & piece) memcpy(to, from, piece * sizeof(real)), to += piece, from += piece;
}

INLINE vec one_where(mask where) { return (vec)((mask)splat(1) & where); }
INLINE vec magnitude(vec x) { return (vec)((mask)x & ~(mask)splat(-0.0)); }

/* As in NumPy, a NaN on either side wins. */
INLINE vec maximum(vec a, vec b) { return choose((a > b) | (a != a), a, b); }
INLINE vec minimum(vec a, vec b) { return choose((a < b) | (a != a), a, b); }

/* Cheaper, where the bound is known to be a number. A NaN in x stays. */
#ifdef __x86_64__
INLINE vec raised_to(vec x, vec bound) { return X86(max)(bound, x); }
INLINE vec at_most(vec x, real bound) { return X86(min)(splat(bound), x); }
#else
INLINE vec raised_to(vec x, vec bound) { return choose(x < bound, bound, x); }
INLINE vec at_most(vec x, real bound) { return choose(x > bound, splat(bound), x); }
#endif
INLINE vec at_least(vec x, real bound) { return raised_to(x, splat(bound)); }

INLINE real sum_of_lanes(vec v) {
    real sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += v[lane];
    return sum;
}

INLINE real *row_of(const rf_view *view, int64_t row) { return (real *)view->data + row * view->stride; }

/* Through the view's index, if it has one. NULL stands for a row of zeros. */
INLINE const real *indexed_row(const rf_view *view, int64_t row) {
    if (view->index) row = view->index[row];
    return row < 0 ? NULL : row_of(view, row);
}

/* Runs the statement for i = 0, LANES, ... below `count`, with `n` lanes in use. The full vectors
 * get a loop of their own, in which `n` is a constant. */
#define EACH_VECTOR(count, ...)                     \
    do {                                            \
        const int64_t end_ = (count);               \
        int64_t i = 0;                              \
        for (; i + LANES <= end_; i += LANES) {     \
            const int64_t n = LANES;                \
            __VA_ARGS__;                            \
        }                                           \
        if (i < end_) {                             \
            const int64_t n = end_ - i;             \
            __VA_ARGS__;                            \
        }                                           \
    } while (0)

INLINE void fill(real *to, real value, int64_t count) {
    EACH_VECTOR(count, store_some(to + i, splat(value), n));
}

INLINE void copy(real *to, const real *from, int64_t count) {
    EACH_VECTOR(count, store_some(to + i, load_some(from + i, n, 0), n));
}

/* to += factor * from */
INLINE void accumulate(real *to, const real *from, real factor, int64_t count) {
    EACH_VECTOR(count,
                store_some(to + i, load_some(to + i, n, 0) + factor * load_some(from + i, n, 0), n));
}

INLINE real dot(const real *a, const real *b, int64_t count) {
    vec even = splat(0), odd = splat(0);
    EACH_VECTOR(count, const vec sum = even + load_some(a + i, n, 0) * load_some(b + i, n, 0);
                even = odd; odd = sum);
    return sum_of_lanes(even + odd);
}
