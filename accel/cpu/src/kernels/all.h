/* Every kernel, for one instruction set and one dtype, as the table RF_TABLE. The files here are
 * written once, and compiled once for each file in levels/. Each builds on those before it. */
#include "simd.h"

#include "functions.h"
#include "map.h"
#include "matmul.h"
#include "reduce.h"
#include "softmax.h"

rf_kernel_table RF_TABLE = {
    [RF_MAP] = map,
    [RF_COPY_INTEGERS] = rf_copy_integers,
    [RF_CHECK_INDEX] = rf_check_index,
    [RF_CONVERT] = convert,
    [RF_MAT_MUL] = mat_mul,
    [RF_PACK] = pack,
    [RF_ROW_SUM] = row_sum,
    [RF_COLUMN_SUM] = column_sum,
    [RF_SOFTMAX] = softmax,
    [RF_SOFTMAX_GRAD] = softmax_grad,
    [RF_PICKED_SOFTMAX_GRAD] = picked_softmax_grad,
    [RF_PICK] = pick,
    [RF_PLACE] = place,
    [RF_SCATTER_ADD] = scatter_add,
    [RF_SEGMENT_SUM] = segment_sum,
    [RF_SEGMENT_MAX] = segment_max,
    [RF_SEGMENT_MAX_GRAD] = segment_max_grad,
};
