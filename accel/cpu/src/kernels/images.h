/* Convolution and pooling. */

#define IMAGES_KERNELS
