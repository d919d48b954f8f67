#define RF_DOUBLE 1
#define RF_TABLE rf_baseline_f64
#include "baseline.h"
