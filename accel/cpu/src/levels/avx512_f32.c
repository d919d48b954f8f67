#define RF_DOUBLE 0
#define RF_TABLE rf_avx512_f32
#include "avx512.h"
