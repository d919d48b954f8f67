/* Random numbers, bit for bit those of reffluid/ops/engine.py. The engine's state after n draws is
 * its first times a power, so each member can start where it likes. */

enum { ENGINE_MODULUS = 2147483647, ENGINE_MULTIPLIER = 48271, DRAWS_IN_A_ROW = 8 * RUN };

/* a * b modulo 2^31 - 1, in which 2^31 counts as 1. Both are from 1 to below the modulus. */
INLINE uint engine_product(uint a, uint b) {
    const ulong product = (ulong)a * b;
    const uint folded = (uint)(product & ENGINE_MODULUS) + (uint)(product >> 31);
    return (folded & ENGINE_MODULUS) + (folded >> 31);
}

INLINE uint engine_after(uint state, ulong draws) {
    for (uint power = ENGINE_MULTIPLIER; draws; draws /= 2, power = engine_product(power, power))
        if (draws % 2) state = engine_product(state, power);
    return state;
}

/* A draw is (state - 1) / 2^31 as a float. The number is the bits of the least that is kept, times 2^31. */
PRIMITIVE dropout_mask(Task t, View out, View engine, View places) {
    EACH_RUN(row, begin, t.width, DRAWS_IN_A_ROW) {
        uint state = engine_after(entry(engine, 0), (places.data ? entry(places, row) : row) * t.width + begin);
        EACH_OF(j, begin, min(begin + DRAWS_IN_A_ROW, t.width), 1) {
            state = engine_product(state, ENGINE_MULTIPLIER);
            row_of(out, row)[j] = (float)(int)(state - 1) >= as_float((int)t.numbers[0]);
        }
    }
}
