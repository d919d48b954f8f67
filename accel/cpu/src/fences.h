/* AddressSanitizer knows only the bounds of whole allocations. In its build, the pieces that we cut
 * from one are kept apart by fences, which are an error to touch. Otherwise this costs nothing. */
#ifndef RF_FENCES_H
#define RF_FENCES_H

#ifdef RF_SANITIZED
#include <sanitizer/asan_interface.h>
enum { RF_FENCE_BYTES = 1024 };
#define rf_close_off(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define rf_open_up(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
enum { RF_FENCE_BYTES = 0 };
#define rf_close_off(memory, bytes) ((void)0)
#define rf_open_up(memory, bytes) ((void)0)
#endif

#endif
