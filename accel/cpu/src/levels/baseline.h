/* What every processor of its architecture has: SSE2 on x86-64, NEON on Arm. */
#define RF_VECTOR_BYTES 16
#ifdef __aarch64__
#define RF_VECTOR_REGISTERS 32
#else
#define RF_VECTOR_REGISTERS 16
#endif
#include "../kernels/all.h"
