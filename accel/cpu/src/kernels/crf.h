/* The linear-chain CRF. */

#define CRF_KERNELS
