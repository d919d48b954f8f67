/* Rearranging the elements of a tensor. */

#define LAYOUT_KERNELS
