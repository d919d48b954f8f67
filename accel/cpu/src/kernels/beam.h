/* Beam search. */

#define BEAM_KERNELS
