/* The functions of an expression, as in maps.py, on vectors. The host numbers them in this order. */

UNARY(floor) UNARY(trunc) UNARY(round) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sqrt)
UNARY(tanh) UNARY(erf) UNARY(sin) UNARY(cos) UNARY(asin) UNARY(acos) UNARY(atan)
BINARY(copysign) BINARY(fmod) BINARY(pow)

INLINE vec one_where_greater(vec a, vec b) { return a > b ? (vec)1 : (vec)0; }

/* What softplus(x) has over max(x, 0). */
INLINE vec softplus_excess(vec x) { return vec_log1p(vec_exp(-vec_fabs(x))); }

INLINE vec within(vec x, vec bound) { return x < -bound ? -bound : x > bound ? bound : x; }

/* Some drivers' tanh never quite reaches 1, which would leave it a slope at infinity. */
INLINE vec saturated_tanh(vec x) {
    return vec_fabs(x) > (REAL_BYTES == 4 ? 10 : 20) ? vec_copysign((vec)1, x) : vec_tanh(x);
}

/* With the sign of b, as in Python. */
INLINE vec remainder_of(vec a, vec b) {
    const vec rest = vec_fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define FUNCTIONS(F)                                                                  \
    F(copy, a)                                                                        \
    F(abs, vec_fabs(a))                                                               \
    F(sign, a == a ? one_where_greater(a, 0) - one_where_greater(0, a) : a)           \
    F(floor, vec_floor(a))                                                            \
    F(trunc, vec_trunc(a))                                                            \
    F(round, vec_round(a))                                                            \
    F(exp, vec_exp(a))                                                                \
    F(expm1, vec_expm1(a))                                                            \
    F(log, vec_log(a))                                                                \
    F(log1p, vec_log1p(a))                                                            \
    F(bounded_log, within(vec_log(a), LITERAL(1e20)))                                 \
    F(sqrt, vec_sqrt(a))                                                              \
    F(tanh, saturated_tanh(a))                                                        \
    F(sigmoid, 1 / (1 + vec_exp(-a)))                                                 \
    F(softplus, MAXIMUM(a, (vec)0) + softplus_excess(a))                              \
    F(softsign, a / (1 + vec_fabs(a)))                                                \
    F(erf, vec_erf(a))                                                                \
    F(sin, vec_sin(a))                                                                \
    F(cos, vec_cos(a))                                                                \
    F(asin, vec_asin(a))                                                              \
    F(acos, vec_acos(a))                                                              \
    F(atan, vec_atan(a))                                                              \
    F(add, a + b)                                                                     \
    F(sub, a - b)                                                                     \
    F(mul, a * b)                                                                     \
    F(div, a / b)                                                                     \
    F(mod, remainder_of(a, b))                                                        \
    F(pow, vec_pow(a, b))                                                             \
    F(max, MAXIMUM(a, b))                                                             \
    F(min, MINIMUM(a, b))                                                             \
    F(raised_to, MAXIMUM(a, b))                                                       \
    F(greater, one_where_greater(a, b))                                               \
    F(greater_equal, a >= b ? (vec)1 : (vec)0)                                        \
    F(equal, a == b ? (vec)1 : (vec)0)                                                \
    F(logistic_loss, MAXIMUM(a, (vec)0) - a * b + softplus_excess(a))                 \
    F(tanh_grad, b * (1 - a * a))                                                     \
    F(sigmoid_grad, b * (a * (1 - a)))                                                \
    F(multiply_add, multiply_add(a, b, c))                                            \
    F(blend, (1 - a) * b + a * c)                                                     \
    F(select, a != 0 ? b : c)

#define DEFINED(name, value) INLINE vec apply_##name(vec a, vec b, vec c) { return value; }
FUNCTIONS(DEFINED)

/* A kernel is generated for an expression once that will pay. Until then this interprets it. */

enum { MOST_MEMORIES = 32, MOST_REGISTERS = 64 };
typedef global char *Memories[MOST_MEMORIES];

#define NUMBERED(name, value) FUNCTION_##name,
enum { FUNCTIONS(NUMBERED) };

/* An operand is five numbers: its memory, that of its index or -1, its offset, stride and width. */
INLINE Indexed operand_of(global const long *fields, Memories all) {
    global const long *index = fields[1] < 0 ? 0 : (global const long *)all[fields[1]];
    const Indexed x = {all[fields[0]] + fields[2] * REAL_BYTES, index, fields[3], fields[4], 0};
    return x;
}

/* The listing has the operands, and then five numbers for each line: its function, and the
 * registers of its result and of a, b and c. The numbers count the outputs, operands and lines. */
PRIMITIVE interpret(Task t, View listing, Memories all) {
    global const long *operands = (global const long *)listing.data, *lines = operands + 5 * t.numbers[1];
    EACH_VECTOR(row, j, t.width) {
        vec registers[MOST_REGISTERS];
        for (int k = t.numbers[0]; k < t.numbers[1]; k++) {
            const Indexed x = operand_of(operands + 5 * k, all);
            registers[k] = elements(x, listed_row(x, row), j);
        }
        for (global const long *line = lines; line < lines + 5 * t.numbers[2]; line += 5) {
            const vec a = registers[line[2]], b = registers[line[3]], c = registers[line[4]];
#define CASE(name, value) case FUNCTION_##name: registers[line[1]] = apply_##name(a, b, c); break;
            switch (line[0]) { FUNCTIONS(CASE) }
        }
        for (int k = 0; k < t.numbers[0]; k++)
            store_some(row_of(operand_of(operands + 5 * k, all), row) + j, registers[k], t.width - j);
    }
}
