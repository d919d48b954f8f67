/* Connectionist temporal classification. */

#define CTC_KERNELS
