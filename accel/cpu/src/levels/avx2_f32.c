#define RF_DOUBLE 0
#define RF_TABLE rf_avx2_f32
#include "avx2.h"
