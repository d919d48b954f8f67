/* Beam search. Its tensors have room for more rows than are in use, and their LoD is in the plan. */

/* The last of `count` ascending offsets that is at most `row`. */
INLINE long last_at_most(global const long *offsets, long count, long row) {
    long low = 0, high = count;
    while (high - low > 1) {
        const long middle = (low + high) / 2;
        if (offsets[middle] <= row) low = middle; else high = middle;
    }
    return low;
}

/* The sequence of each row, or -1. */
PRIMITIVE sequence_of_row(Task t, View out, View offsets, View sequences) {
    EACH_ROW(row) {
        const long sequence = last_at_most((global const long *)offsets.data, entry(sequences, 0) + 1, row);
        ((global long *)out.data)[row] = sequence < entry(sequences, 0) ? sequence : -1;
    }
}

/* A row of a beam: a prefix, and the column that continues it, or -1 if it has finished. */
typedef struct {
    long prefix, column, score_bits;
} Candidate;

#if REAL_BYTES == 8
INLINE long bits_of(real score) { return as_long(score); }
INLINE real score_of(Candidate c) { return as_double(c.score_bits); }
#else
INLINE long bits_of(real score) { return as_int(score); }
INLINE real score_of(Candidate c) { return as_float((int)c.score_bits); }
#endif

INLINE bool ranks_behind(Candidate a, Candidate b) {
    return score_of(a) < score_of(b) || (score_of(a) == score_of(b) && a.prefix < b.prefix);
}

/* Keeps `beam` best first. A candidate that ties with the last of a full beam takes its place. */
INLINE long offer(global Candidate *beam, long held, long size, Candidate offered) {
    if (held == size && ranks_behind(offered, beam[--held])) return size;
    long at = held;
    for (; at > 0 && ranks_behind(beam[at - 1], offered); at--) beam[at] = beam[at - 1];
    beam[at] = offered;
    return held + 1;
}

/* The numbers are beam_size and end_id. Each source's beam is grouped by prefix, and its unused
 * places have the prefix -1. A NaN has no rank, so it fails the run. */
PRIMITIVE best_candidates(Task t, View beams, View offsets, View pre_ids, View pre_scores, View scores) {
    const long size = t.numbers[0];
    EACH_ROW(source) {
        global Candidate *beam = (global Candidate *)beams.data + source * size;
        long held = 0;
        bool is_over = true;
        EACH_OF(prefix, entry(offsets, source), entry(offsets, source + 1), 1) {
            const bool has_finished = integer_at(pre_ids, prefix * pre_ids.stride) == t.numbers[1];
            global const real *row = has_finished ? row_of(pre_scores, prefix) : row_of(scores, prefix);
            for (long j = 0; j < (has_finished ? 1 : t.width); j++) {
                if (row[j] != row[j]) fail(t);
                const Candidate offered = {prefix, has_finished ? -1 : j, bits_of(row[j])};
                held = offer(beam, held, size, offered);
            }
        }
        for (long k = 0; k < held; k++) {
            const Candidate moved = beam[k];
            long at = k;
            for (; at > 0 && beam[at - 1].prefix > moved.prefix; at--) beam[at] = beam[at - 1];
            beam[at] = moved, is_over &= moved.column < 0;
        }
        for (long k = is_over ? 0 : held; k < size; k++) beam[k].prefix = -1;
    }
}

/* Each kept candidate with its id, and -1 in the rows after them. The number is end_id. One team
 * does it: each member counts a stretch of the beams, and then knows where its own go. */
PRIMITIVE kept_candidates(Task t, View out, View beams, View ids) {
    global const Candidate *all = (global const Candidate *)beams.data;
    local long *counts = (local long *)t.shared;
    const long each = ceil_div(t.last, TEAM), begin = min(t.member * each, t.last), end = min(begin + each, t.last);
    long kept = 0, total = 0;
    for (long k = begin; k < end; k++) kept += all[k].prefix >= 0;
    counts[t.member] = kept;
    MEET();
    for (int member = 0; begin < end && member * each < t.last; member++) {
        if (member == t.member) kept = total;
        total += counts[member];
    }
    for (long k = begin; k < end; k++) {
        Candidate c = all[k];
        const Candidate none = {-1, -1, 0};
        if (k >= total) ((global Candidate *)out.data)[k] = none;
        if (c.prefix < 0) continue;
        c.column = c.column < 0 ? t.numbers[0] : ids.data ? integer_at(ids, c.prefix * ids.stride + c.column) : c.column;
        ((global Candidate *)out.data)[kept++] = c;
    }
}

PRIMITIVE candidate_scores(Task t, View out, View kept) {
    EACH_ROW(row) *row_of(out, row) = score_of(((global const Candidate *)kept.data)[row]);
}

/* Where each prefix's rows begin, among `depth` kept candidates. */
PRIMITIVE candidate_offsets(Task t, View out, View kept) {
    EACH_ROW(prefix) {
        long low = 0, high = t.depth;
        while (low < high) {
            const long middle = (low + high) / 2, found = ((global const Candidate *)kept.data)[middle].prefix;
            if (found >= 0 && found < prefix) low = middle + 1; else high = middle;
        }
        ((global long *)out.data)[prefix] = low;
    }
}

/* Decoding. The task's rows are sources, and the parts of the arrays have a row for each of `depth` steps. */

/* The rows from x to y are the source's at step z, the last at which it has any. */
INLINE long4 final_beam(Task t, View sources, View prefixes, long source) {
    long4 beam = (long4)(0, 0, t.depth, 0);
    while (beam.z > 0 && beam.x == beam.y) {
        beam.z--;
        beam.x = integer_row(prefixes, beam.z)[integer_row(sources, beam.z)[source]];
        beam.y = integer_row(prefixes, beam.z)[integer_row(sources, beam.z)[source + 1]];
    }
    return beam;
}

/* Turns lengths from offsets[1] on into offsets. */
INLINE void accumulate_offsets(Task t, global long *offsets, long count) {
    MEET();
    if (!t.member) {
        long total = offsets[0] = 0;
        for (long k = 1; k <= count; k++) offsets[k] = total += offsets[k];
    }
    MEET();
}

/* One team gives the offsets of each source's hypotheses. */
PRIMITIVE count_beams(Task t, View beams, View sources, View prefixes) {
    EACH_BY_MEMBER(source, t.last) {
        const long4 beam = final_beam(t, sources, prefixes, source);
        integer_row(beams, 0)[source + 1] = beam.y - beam.x;
    }
    accumulate_offsets(t, integer_row(beams, 0), t.last);
}

typedef struct {
    View id_counts, prefix_counts, prefixes, ids, score_counts, scores;
} Steps;

/* How many tokens lead to a row. If `end` is not 0, they are written so as to end there. */
INLINE long trace_back(Task t, Steps steps, long step, long row, View tokens, View token_scores, long end) {
    long length = 0;
    for (; step >= 0; step--) {
        if (row >= min(*integer_row(steps.id_counts, step), *integer_row(steps.score_counts, step))) {
            fail(t);
            return 0;
        }
        const long id = integer_row(steps.ids, step)[row];
        if (id != t.numbers[0] || !length) {
            length++;
            if (end) integer_row(tokens, 0)[end - length] = id, row_of(token_scores, 0)[end - length] = row_of(steps.scores, step)[row];
        }
        row = last_at_most(integer_row(steps.prefixes, step), *integer_row(steps.prefix_counts, step), row);
    }
    return length;
}

/* One team gives the `width` hypotheses, each source's best first. The number is end_id. */
PRIMITIVE trace_beams(Task t, View ends, View tokens, View token_scores, View beams, View id_counts, View sources,
                      View prefix_counts, View prefixes, View ids, View score_counts, View scores) {
    const Steps steps = {id_counts, prefix_counts, prefixes, ids, score_counts, scores};
    global long *offsets = integer_row(ends, 0);
    for (int writing = 0; writing < 2; writing++) {
        EACH_BY_MEMBER(k, t.width) {
            const long source = last_at_most(integer_row(beams, 0), t.last, k);
            const long4 beam = final_beam(t, sources, prefixes, source);
            const long row = beam.x + k - entry(beams, source);
            global const real *all = row_of(scores, beam.z);
            long place = entry(beams, source);
            if (all[row] != all[row]) fail(t);
            for (long other = beam.x; other < beam.y; other++)
                place += ranks_below(all[row], all[other]) || (other < row && !ranks_below(all[other], all[row]));
            if (!writing)
                offsets[place + 1] = trace_back(t, steps, beam.z, row, tokens, token_scores, 0);
            else if (offsets[place + 1] > offsets[place])
                trace_back(t, steps, beam.z, row, tokens, token_scores, offsets[place + 1]);
        }
        accumulate_offsets(t, offsets, writing ? 0 : t.width);
    }
}
