/* Random numbers, bit for bit those of reffluid/ops/engine.py. The engine's state after n draws is
 * its first times a power, so every row, and every lane, can start where it likes. */

enum { ENGINE_MODULUS = 2147483647, ENGINE_MULTIPLIER = 48271, DRAWS_PER_BLOCK = 128 };

/* a * b modulo 2^31 - 1, in which 2^31 counts as 1. Both are from 1 to below the modulus. */
INLINE uint32_t engine_product(uint32_t a, uint32_t b) {
    const uint64_t product = (uint64_t)a * b;
    const uint32_t folded = (uint32_t)(product & ENGINE_MODULUS) + (uint32_t)(product >> 31);
    return (folded & ENGINE_MODULUS) + (folded >> 31);
}

static uint32_t engine_after(uint32_t state, int64_t draws) {
    for (uint32_t power = ENGINE_MULTIPLIER; draws; draws /= 2, power = engine_product(power, power))
        if (draws % 2) state = engine_product(state, power);
    return state;
}

static void dropout_mask(const rf_task *task) {
    const uint32_t first = *(const int64_t *)task->views[1].data;
    const rf_view *places = task->instruction->operand_count > 2 ? &task->views[2] : NULL;
    /* A draw is (state - 1) / 2^31 as a float, and below 1. */
    const float share = task->instruction->numbers[0], bar = share < 1 ? share * 0x1p31f : INFINITY;
    uint32_t powers[DRAWS_PER_BLOCK] = {ENGINE_MULTIPLIER}, state = first;
    for (int64_t k = 1; k < rf_min(DRAWS_PER_BLOCK, task->width); k++)
        powers[k] = engine_product(powers[k - 1], ENGINE_MULTIPLIER);
    int64_t next_place = 0;
    EACH_OWN_ROW {
        const int64_t place = places ? index_at(places, row) : row;
        if (place != next_place) state = engine_after(first, place * task->width);
        next_place = place + 1;
        for (int64_t at = 0; at < task->width; at += DRAWS_PER_BLOCK) {
            const int64_t count = rf_min(DRAWS_PER_BLOCK, task->width - at);
            real *out = row_of(&task->views[0], row) + at;
            for (int64_t k = 0; k < count; k++) out[k] = (float)(int32_t)(engine_product(state, powers[k]) - 1) >= bar;
            state = engine_product(state, powers[count - 1]);
        }
    }
}

#define RANDOM_KERNELS KERNEL(dropout_mask),
