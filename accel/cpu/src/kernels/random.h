/* Random numbers. */

#define RANDOM_KERNELS
