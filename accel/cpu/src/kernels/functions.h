/* exp, tanh, sigmoid and sqrt on vectors. Each is within 4 units in the last place, and gives
 * NumPy's answer for NaN and the infinities. */

#if RF_DOUBLE
enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023, TAYLOR_DEGREE = 13 };
static const real LN2_HIGH = 0x1.62e42fee00000p-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const real EXP_IS_ZERO = -746, EXP_IS_INFINITE = 710;
#else
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, TAYLOR_DEGREE = 7 };
static const real LN2_HIGH = 0x1.62e4p-1, LN2_LOW = 0x1.7f7d1cp-20;
static const real EXP_IS_ZERO = -104, EXP_IS_INFINITE = 89;
#endif

/* Adding this rounds a small number to an integer, and leaves that integer in the low bits. */
static const real ROUNDER = (real)3 * ((bits)1 << (MANTISSA_BITS - 1));

static const real INVERSE_FACTORIAL[] = {
    1.0,        1.0,         1.0 / 2,      1.0 / 6,       1.0 / 24,       1.0 / 120,       1.0 / 720,
    1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};

/* 2 to the power n, given n + ROUNDER. */
INLINE vec power_of_two(vec rounded) { return (vec)(((pattern)rounded + EXPONENT_BIAS) << MANTISSA_BITS); }

/* Writes x as n ln 2 + r, with |r| <= ln 2 / 2. Returns exp(r) - 1, and n + ROUNDER in `rounded`. */
INLINE vec reduced_expm1(vec x, vec *rounded) {
    *rounded = x * (real)1.4426950408889634 + ROUNDER;
    const vec n = *rounded - ROUNDER, r = x - n * LN2_HIGH - n * LN2_LOW;
    vec series = splat(INVERSE_FACTORIAL[TAYLOR_DEGREE]);
#pragma GCC unroll 16
    for (int k = TAYLOR_DEGREE - 1; k >= 2; k--) series = series * r + INVERSE_FACTORIAL[k];
    return series * (r * r) + r;
}

/* For x whose exp is a normal number. */
INLINE vec exp_moderate(vec x) {
    vec rounded;
    const vec series = reduced_expm1(x, &rounded), scale = power_of_two(rounded);
    return series * scale + scale;
}

INLINE vec vec_exp(vec x) {
    vec rounded;
    const vec series = reduced_expm1(at_most(at_least(x, EXP_IS_ZERO), EXP_IS_INFINITE), &rounded);
    /* 2^n goes on in two halves, since it may overflow or be subnormal where the result is not. */
    const vec n = rounded - ROUNDER, half = n * (real)0.5 + ROUNDER;
    return (series + 1) * power_of_two(half) * power_of_two(n - (half - ROUNDER) + ROUNDER);
}

INLINE vec vec_sigmoid(vec x) { return 1 / (1 + vec_exp(-x)); }

/* Through exp(2|x|) - 1, which keeps the relative accuracy near 0. */
INLINE vec vec_tanh(vec x) {
    vec rounded;
    const vec series = reduced_expm1(2 * at_most(magnitude(x), 20), &rounded);
    const vec scale = power_of_two(rounded), grown = series * scale + (scale - 1);
    return (vec)((mask)(grown / (grown + 2)) | ((mask)x & (mask)splat(-0.0)));
}

INLINE vec vec_sqrt(vec x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = LIBM(sqrt)(x[lane]);
    return x;
}
