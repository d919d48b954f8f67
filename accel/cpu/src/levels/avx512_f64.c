#define RF_DOUBLE 1
#define RF_TABLE rf_avx512_f64
#include "avx512.h"
