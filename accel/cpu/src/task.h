/* What a kernel is given. Every worker of a team calls the same kernel on the same task, and each
 * takes its own share. Each output element has one owning worker, and none is read before it is
 * written, unless the kernel says so. */
#ifndef RF_TASK_H
#define RF_TASK_H

#include <stdint.h>

#include "fences.h"
#include "functions.h"
#include "plan.h"

enum { RF_SCRATCH_BYTES = 656 * 1024, RF_ALIGNMENT = 64, RF_MOST_THREADS = 1024 };

/* More than any machine has, and far enough from overflow for sums and rounding. */
#define RF_MOST_BYTES ((int64_t)1 << 56)

/* The product, or just over RF_MOST_BYTES if it is larger than that. */
static inline int64_t rf_bytes(int64_t count, int64_t each) {
    int64_t bytes;
    return __builtin_mul_overflow(count, each, &bytes) || bytes < 0 || bytes > RF_MOST_BYTES ? RF_MOST_BYTES + 1 : bytes;
}

/* An operand, with its buffers looked up. */
typedef struct {
    char *data;
    const int64_t *index;
    int64_t stride, width; /* in elements */
    int dtype;
} rf_view;

typedef struct {
    const rf_instruction *instruction;
    const rf_view *views; /* the outputs, then the inputs in the order of primitives.py */
    int64_t first, last;  /* the rows to compute */
    int64_t width, depth;
    int worker, workers;
    char *scratch; /* this worker's own, aligned */
    rf_launch *launch;
} rf_task;

/* The run stops after this instruction, and is replayed on the reference. */
static inline void rf_fail(const rf_task *task) {
    int fine = RF_FINE; /* an interrupt must not be lost */
    __atomic_compare_exchange_n(&task->launch->status, &fine, RF_BAD_DATA, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Aligned memory that lasts as long as the launch, or NULL, which fails it. For the leader only. */
void *rf_allocate(rf_launch *launch, int64_t bytes);

/* How many threads of a team the system would let the calling thread have. */
int rf_threads_granted(int wanted);

static inline char *rf_aligned(char *pointer) { return pointer + (-(uintptr_t)pointer & (RF_ALIGNMENT - 1)); }

static inline int64_t rf_item_bytes(int dtype) {
    return dtype == RF_BOOL ? 1 : dtype == RF_FLOAT32 || dtype == RF_INT32 ? 4 : 8;
}

typedef void rf_kernel_function(const rf_task *task);

typedef struct {
    const char *name;
    rf_kernel_function *function;
} rf_kernel;

typedef struct {
    int64_t first, last;
} rf_range;

static inline int64_t rf_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t rf_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* Part `part` of [first, last) cut evenly into `parts`. */
static inline rf_range rf_part(int64_t first, int64_t last, int64_t part, int64_t parts) {
    if (parts == 1) return (rf_range){first, last};
    int64_t count = last - first;
    return (rf_range){first + count * part / parts, first + count * (part + 1) / parts};
}

static inline rf_range rf_own_rows(const rf_task *task) {
    return rf_part(task->first, task->last, task->worker, task->workers);
}

#endif
