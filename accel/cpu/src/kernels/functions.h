/* Mathematical functions on vectors. Each is within 4 units in the last place, and gives NumPy's
 * answer for NaN and the infinities. */

/* EXP_TERMS are the coefficients of (exp(r) - 1 - r) / r^2: Taylor's for doubles, and for floats a
 * minimax fit on |r| <= ln 2 / 2, which needs one fewer. */
#if RF_DOUBLE
enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023, LOG_TERMS = 9 };
static const real LN2_HIGH = 0x1.62e42fee00000p-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const real EXP_IS_ZERO = -746, EXP_IS_INFINITE = 710, SMALLEST_NORMAL = 0x1p-1022;
static const real EXP_TERMS[] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};
#else
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, LOG_TERMS = 4 };
static const real LN2_HIGH = 0x1.62e4p-1, LN2_LOW = 0x1.7f7d1cp-20;
static const real EXP_IS_ZERO = -104, EXP_IS_INFINITE = 89, SMALLEST_NORMAL = 0x1p-126;
static const real EXP_TERMS[] = {0.49999997, 0.166665435, 0.0416672006, 0.00836654287, 0.00138825283};
#endif

/* From here on, every number is whole. */
static const real ALL_WHOLE = (bits)1 << MANTISSA_BITS;

/* Adding this rounds a small number to an integer, and leaves that integer in the low bits. */
static const real ROUNDER = (real)3 * ((bits)1 << (MANTISSA_BITS - 1));

/* Below this, exp(x) is lost when it is added to 1. */
static const real EXP_IS_NEGLIGIBLE = -40;

#define COUNT_OF(array) (int)(sizeof(array) / sizeof(*(array)))

INLINE vec polynomial(vec x, const real *terms, const int count) {
    vec sum = splat(terms[count - 1]);
#pragma GCC unroll 16
    for (int k = count - 2; k >= 0; k--) sum = sum * x + terms[k];
    return sum;
}

/* `size`, which is not negative, with the sign of x. */
INLINE vec signed_like(vec size, vec x) { return (vec)((mask)size | ((mask)x & (mask)splat(-0.0))); }

/* 2 to the power n, given n + ROUNDER. */
INLINE vec power_of_two(vec rounded) { return (vec)(((pattern)rounded + EXPONENT_BIAS) << MANTISSA_BITS); }

/* Writes x as n ln 2 + r, with |r| <= ln 2 / 2. Returns exp(r) - 1, and n + ROUNDER in `rounded`. */
INLINE vec reduced_expm1(vec x, vec *rounded) {
    *rounded = x * (real)1.4426950408889634 + ROUNDER;
    const vec n = *rounded - ROUNDER, r = x - n * LN2_HIGH - n * LN2_LOW;
    return polynomial(r, EXP_TERMS, COUNT_OF(EXP_TERMS)) * (r * r) + r;
}

/* For x whose exp is a normal number. */
INLINE vec exp_moderate(vec x) {
    vec rounded;
    const vec series = reduced_expm1(x, &rounded), scale = power_of_two(rounded);
    return series * scale + scale;
}

/* Likewise. */
INLINE vec expm1_moderate(vec x) {
    vec rounded;
    const vec series = reduced_expm1(x, &rounded), scale = power_of_two(rounded);
    return series * scale + (scale - 1);
}

INLINE vec vec_exp(vec x) {
    vec rounded;
    const vec series = reduced_expm1(at_most(at_least(x, EXP_IS_ZERO), EXP_IS_INFINITE), &rounded);
    /* 2^n goes on in two halves, since it may overflow or be subnormal where the result is not. */
    const vec n = rounded - ROUNDER, half = n * (real)0.5 + ROUNDER;
    return (series + 1) * power_of_two(half) * power_of_two(n - (half - ROUNDER) + ROUNDER);
}

INLINE vec vec_expm1(vec x) {
    vec rounded;
    const vec series = reduced_expm1(at_most(at_least(x, EXP_IS_NEGLIGIBLE), EXP_IS_INFINITE), &rounded);
    const vec half = power_of_two(rounded - 1); /* 2^n may overflow where the result does not */
    return 2 * (series * half + (half - (real)0.5));
}

/* Where 2^n overflows, the result would be subnormal, and is 0. */
INLINE vec vec_sigmoid(vec x) {
    vec rounded;
    const vec series = reduced_expm1(at_most(at_least(-x, EXP_IS_NEGLIGIBLE), EXP_IS_INFINITE), &rounded);
    return 1 / ((series + 1) * power_of_two(rounded) + 1);
}

/* Through exp(2|x|) - 1, which keeps the relative accuracy near 0. */
INLINE vec vec_tanh(vec x) {
    const vec grown = expm1_moderate(2 * at_most(magnitude(x), 20));
    return signed_like(grown / (grown + 2), x);
}

/* Writes x as 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). With s = f / (2 + f),
 * log(1 + f) = 2 atanh(s) = f - s (f - 2 s^2 / 3 - 2 s^4 / 5 - ...). */
INLINE vec vec_log(vec x) {
    static const real terms[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9, 2.0 / 11,
                                 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
    const mask is_tiny = x < SMALLEST_NORMAL;
    const pattern lowest = (pattern)splat(0.7071067811865476);
    const pattern moved = (pattern)choose(is_tiny, x * ALL_WHOLE, x) + ((pattern)splat(1) - lowest);
    const vec f = (vec)((moved & (((unsigned_bits)1 << MANTISSA_BITS) - 1)) + lowest) - 1;
    const vec n = (vec)((moved >> MANTISSA_BITS) + (pattern)splat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS) -
                  MANTISSA_BITS * one_where(is_tiny);
    const vec s = f / (2 + f), rest = s * (f - s * s * polynomial(s * s, terms, LOG_TERMS));
    const vec y = n * LN2_HIGH + (f - (rest - n * LN2_LOW));
    const vec outside = choose(x == 0, splat(-INFINITY), splat(NAN));
    return choose(x > 0, choose(x < INFINITY, y, x), outside);
}

/* The second term restores what rounding took from 1 + x. */
INLINE vec vec_log1p(vec x) {
    const vec sum = 1 + x;
    return vec_log(sum) + choose((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, splat(0));
}

INLINE vec vec_bounded_log(vec x) { return at_most(at_least(vec_log(x), -1e20), 1e20); }

/* What softplus(x) has over max(x, 0). */
INLINE vec softplus_excess(vec x) { return vec_log1p(vec_exp(-magnitude(x))); }

INLINE vec vec_floor(vec x) {
    const vec size = magnitude(x);
    const vec nearest = choose(size < ALL_WHOLE, signed_like(size + ALL_WHOLE - ALL_WHOLE, x), x);
    return nearest - one_where(nearest > x);
}

INLINE vec vec_trunc(vec x) { return signed_like(vec_floor(magnitude(x)), x); }

/* Halves go away from 0. */
INLINE vec vec_round(vec x) {
    const vec size = magnitude(x), whole = vec_floor(size);
    return signed_like(whole + one_where(size - whole >= (real)0.5), x);
}

INLINE vec vec_sign(vec x) { return choose(x == x, one_where(x > 0) - one_where(x < 0), x); }

INLINE vec vec_sqrt(vec x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = LIBM(sqrt)(x[lane]);
    return x;
}

/* For floats, 1 - exp(-|x| q(|x|)), where q is a minimax fit on [0, 4]. */
INLINE vec vec_erf(vec x) {
#if RF_DOUBLE
    for (int lane = 0; lane < LANES; lane++) x[lane] = erf(x[lane]);
    return x;
#else
    static const real terms[] = {1.12837923,     0.636616468,   0.102814443,     -0.0193218142,
                                 0.000205848846, 0.00125165365, -0.000380968646, 4.07036714e-05};
    const vec size = at_most(magnitude(x), 4);
    return signed_like(magnitude(expm1_moderate(-size * polynomial(size, terms, COUNT_OF(terms)))), x);
#endif
}

/* With the sign of y, as in Python. */
INLINE real remainder_of(real x, real y) {
    const real rest = LIBM(fmod)(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
