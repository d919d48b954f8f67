/* Every kernel, for one instruction set and one dtype, as the table RF_TABLE. The files here are
 * written once, and compiled once for each file in levels/. Each builds on those before it. */
#include "simd.h"

#include "functions.h"
#include "map.h"
#include "matmul.h"
#include "reduce.h"
#include "softmax.h"

#include "integers.h"
#include "arrays.h"
#include "layout.h"
#include "random.h"
#include "ranking.h"
#include "crf.h"
#include "ctc.h"
#include "images.h"
#include "updates.h"
#include "beam.h"

#define KERNEL(name) {#name, name}

const rf_kernel RF_TABLE[] = {
    MAP_KERNELS
    PRODUCT_KERNELS
    REDUCE_KERNELS
    SOFTMAX_KERNELS
    INTEGER_KERNELS
    ARRAY_KERNELS
    LAYOUT_KERNELS
    RANDOM_KERNELS
    RANKING_KERNELS
    CRF_KERNELS
    CTC_KERNELS
    IMAGES_KERNELS
    UPDATE_KERNELS
    BEAM_KERNELS
    {NULL, NULL},
};
