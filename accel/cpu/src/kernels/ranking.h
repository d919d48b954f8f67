/* The largest elements of each row. */

#define RANKING_KERNELS
