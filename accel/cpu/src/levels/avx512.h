#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,fma")
#endif

#define RF_VECTOR_BYTES 64
#define RF_VECTOR_REGISTERS 32
#include "../kernels/all.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
