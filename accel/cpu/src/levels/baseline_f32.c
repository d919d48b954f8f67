#define RF_DOUBLE 0
#define RF_TABLE rf_baseline_f32
#include "baseline.h"
