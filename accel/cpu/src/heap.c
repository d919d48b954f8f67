/* Memory whose amount only the run can tell: the saved turns of loops, and tensor arrays. */
#include <stdlib.h>

#include "task.h"

enum { LEAST_CHUNK_BYTES = 1 << 16, MOST_CHUNK_BYTES = 1 << 24 };

struct rf_chunk {
    struct rf_chunk *previous;
    int64_t used, size;
};

void *rf_allocate(rf_launch *launch, int64_t wanted) {
    struct rf_chunk *chunk = launch->heap;
    const int64_t bytes = rf_ceil_div(rf_bytes(wanted, 1), RF_ALIGNMENT) * RF_ALIGNMENT + RF_FENCE_BYTES;
    if (!chunk || chunk->size - chunk->used < bytes) {
        const int64_t spare = chunk ? rf_min(2 * chunk->size, MOST_CHUNK_BYTES) : LEAST_CHUNK_BYTES;
        const int64_t size = RF_ALIGNMENT + (bytes > spare ? bytes : spare);
        if (size > RF_MOST_BYTES || !(chunk = aligned_alloc(RF_ALIGNMENT, size))) {
            launch->status = RF_OUT_OF_MEMORY;
            return NULL;
        }
        *chunk = (struct rf_chunk){launch->heap, RF_ALIGNMENT, size};
        launch->heap = chunk;
        rf_close_off((char *)chunk + RF_ALIGNMENT, size - RF_ALIGNMENT);
    }
    char *memory = (char *)chunk + chunk->used;
    chunk->used += bytes;
    rf_open_up(memory, wanted);
    return memory;
}

void rf_release(rf_launch *launch) {
    for (struct rf_chunk *chunk; (chunk = launch->heap); free(chunk)) launch->heap = chunk->previous;
}
