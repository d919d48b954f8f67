/* Places the slots of a run, or of one turn of a loop, in one piece of memory. */
#include <string.h>

#include "task.h"

/* Gaps are looked for among so many slots, the highest, so that the time is linear in their number. */
enum { MOST_WATCHED = 256 };

typedef struct {
    int64_t start, end;
    int32_t last;
} placed;

/* What the slot takes up, or more than RF_MOST_BYTES if no machine has that. */
static int64_t room_for(const rf_slot *slot, const rf_launch *launch) {
    const int64_t lines = rf_ceil_div(rf_bytes(launch->sizes[slot->rows], slot->row_bytes), RF_ALIGNMENT);
    /* The odd extra lines keep equal slots from all falling into the same cache sets. */
    return (lines + (lines < 16 ? 0 : 5)) * RF_ALIGNMENT + RF_FENCE_BYTES;
}

/* Each slot takes the lowest gap that is large enough, among those still in use, which are kept in
 * the order of their starts. */
int64_t rf_lay_out(const rf_slots *slots, rf_launch *launch, char *memory) {
    if (launch->status) return 0;
    placed in_use[MOST_WATCHED];
    int64_t needed = 0, base = 0;
    int count = 0, time = -1;
    for (const rf_slot *slot = slots->each; slot < slots->each + slots->count && needed <= RF_MOST_BYTES; slot++) {
        const int64_t bytes = room_for(slot, launch);
        if (count == MOST_WATCHED) {
            count /= 2, base = in_use[count - 1].end;
            memcpy(in_use, in_use + count, count * sizeof *in_use);
        }
        int at = count;
        if (slot->first > 0 && !RF_FENCE_BYTES) { /* before that nothing has ended; fences stay put */
            if (slot->first != time) {
                int kept = 0;
                for (int k = 0; k < count; k++)
                    if (in_use[k].last >= slot->first) in_use[kept++] = in_use[k];
                count = kept, time = slot->first;
            }
            for (at = 0; at < count && in_use[at].start - (at ? in_use[at - 1].end : base) < bytes;) at++;
            memmove(in_use + at + 1, in_use + at, (count - at) * sizeof *in_use);
        }
        const int64_t start = at ? in_use[at - 1].end : base;
        in_use[at] = (placed){start, start + bytes, slot->last}, count++;
        if (memory) {
            launch->buffers[slot->buffer] = rf_aligned(memory) + RF_FENCE_BYTES + start;
            rf_close_off(launch->buffers[slot->buffer] - RF_FENCE_BYTES, RF_FENCE_BYTES + bytes);
            rf_open_up(launch->buffers[slot->buffer], launch->sizes[slot->rows] * slot->row_bytes);
        }
        if (start + bytes > needed) needed = start + bytes;
    }
    if (needed <= RF_MOST_BYTES) return needed + RF_ALIGNMENT + RF_FENCE_BYTES;
    launch->status = RF_OUT_OF_MEMORY;
    return 0;
}
