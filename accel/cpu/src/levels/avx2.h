#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define RF_VECTOR_BYTES 32
#define RF_VECTOR_REGISTERS 16
#include "../kernels/all.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
