/* Places the slots of a run, or of one turn of a loop, in one piece of memory. */
#include <string.h>

#include "task.h"

typedef struct {
    int64_t start, end;
    int32_t last;
} placed;

static int64_t bytes_of(const rf_slot *slot, const rf_launch *launch) {
    const int64_t lines = rf_ceil_div(launch->sizes[slot->rows] * slot->row_bytes, RF_ALIGNMENT);
    /* The odd extra lines keep equal slots from all falling into the same cache sets. */
    return (lines + (lines < 16 ? 0 : 5)) * RF_ALIGNMENT;
}

/* Each slot takes the lowest gap that is large enough, among those still in use. */
int64_t rf_lay_out(const rf_slots *slots, const rf_launch *launch, char *memory) {
    placed in_use[slots->count + 1]; /* in the order of their starts */
    int64_t needed = 0;
    int count = 0, time = -1;
    for (const rf_slot *slot = slots->each; slot < slots->each + slots->count; slot++) {
        const int64_t bytes = bytes_of(slot, launch);
        int at = count;
        if (slot->first > 0) { /* before that, nothing can have ended, so there are no gaps */
            if (slot->first != time) {
                int kept = 0;
                for (int k = 0; k < count; k++)
                    if (in_use[k].last >= slot->first) in_use[kept++] = in_use[k];
                count = kept, time = slot->first;
            }
            for (at = 0; at < count && in_use[at].start - (at ? in_use[at - 1].end : 0) < bytes;) at++;
            memmove(in_use + at + 1, in_use + at, (count - at) * sizeof *in_use);
        }
        const int64_t start = at ? in_use[at - 1].end : 0;
        in_use[at] = (placed){start, start + bytes, slot->last}, count++;
        if (memory) launch->buffers[slot->buffer] = rf_aligned(memory) + start;
        if (start + bytes > needed) needed = start + bytes;
    }
    return needed + RF_ALIGNMENT;
}
