/* The functions of an expression, as in maps.py. cffi parses this file too. */

typedef enum {
    RF_COPY,
    RF_EXP,
    RF_LOG,
    RF_BOUNDED_LOG,
    RF_SQRT,
    RF_ABS,
    RF_TANH,
    RF_SIGMOID,
    RF_ADD,
    RF_SUB,
    RF_MUL,
    RF_DIV,
    RF_MAX,
    RF_MIN,
    RF_GREATER,
    RF_GREATER_EQUAL,
    RF_TANH_GRAD,
    RF_SIGMOID_GRAD,
    RF_MULTIPLY_ADD
} rf_function;
