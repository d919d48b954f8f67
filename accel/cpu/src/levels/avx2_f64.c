#define RF_DOUBLE 1
#define RF_TABLE rf_avx2_f64
#include "avx2.h"
