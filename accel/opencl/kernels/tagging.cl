/* The best tags of a linear-chain CRF, and counting the chunks that tags mark. */

enum { START, END, MOVES }; /* rows of the transition */

/* The first a with the highest best[a] + onward[a * stride]. */
INLINE long best_tag(global const real *best, global const real *onward, long stride, long tags) {
    long tag = 0;
    real highest = best[0] + onward[0];
    _Pragma("unroll 8") for (long a = 1; a < tags; a++) {
        const real score = best[a] + onward[a * stride];
        if (ranks_below(highest, score)) highest = score, tag = a;
    }
    return tag;
}

/* A team takes a sequence, and its members share out the tags. Going forward keeps only the best
 * scores; going back works out where the path came from. */
PRIMITIVE viterbi(Task t, View path, View best, View scores, View transition, View offsets) {
    const long tags = t.width;
    EACH_SEQUENCE(sequence) {
        const long first = entry(offsets, sequence), last = entry(offsets, sequence + 1);
        for (long step = first; step < last; step++) {
            EACH_OF(b, t.member * LANES, tags, TEAM * LANES) {
                vec largest = step == first ? elements(transition, START, b) : (vec)-INFINITY;
                _Pragma("unroll 8") for (long a = 0; a < (step == first ? 0 : tags); a++) {
                    const vec score = row_of(best, step - 1)[a] + load_some(row_of(transition, MOVES + a) + b, tags - b, 0);
                    largest = MAXIMUM(score, largest);
                }
                store_some(row_of(best, step) + b, largest + elements(scores, step, b), tags - b);
            }
            MEET();
        }
        global const real *onward = row_of(transition, END);
        for (long step = last - 1, stride = 1; step >= first && !t.member; step--, stride = transition.stride) {
            const long tag = *integer_row(path, step) = best_tag(row_of(best, step), onward, stride, tags);
            onward = row_of(transition, MOVES) + tag;
        }
    }
}

/* Where one tagging is: the type of the chunk that the next tag may continue, or -1. */
typedef struct {
    long open_type;
    bool begins, is_counted; /* of the latest tag, and of its chunk */
} Chunker;

enum { POSITIONS, CONTINUING, CLOSING, IS_COUNTED }; /* the fields of CountChunks */

INLINE Chunker after_tag(Chunker state, long tag, View settings) {
    const long type = tag / entry(settings, POSITIONS), position = 1L << tag % entry(settings, POSITIONS);
    const Chunker next = {
        position & entry(settings, CLOSING) ? -1 : type,
        type != state.open_type || !(position & entry(settings, CONTINUING)),
        entry(settings, IS_COUNTED + type) != 0,
    };
    return next;
}

/* out [1, 3] from two taggings of `depth` sequences, which the members of one team share out. */
PRIMITIVE count_chunks(Task t, View out, View guesses, View labels, View offsets, View settings) {
    long counts[3] = {0, 0, 0};
    EACH_BY_MEMBER(sequence, t.depth) {
        Chunker inferred = {-1, false, false}, labelled = inferred;
        bool agree = false; /* both are in a chunk that counts, of one type and from one row */
        EACH_OF(step, entry(offsets, sequence), entry(offsets, sequence + 1), 1) {
            const long guess = *integer_row(guesses, step), label = *integer_row(labels, step);
            inferred = after_tag(inferred, guess, settings), labelled = after_tag(labelled, label, settings);
            counts[0] += inferred.begins && inferred.is_counted;
            counts[1] += labelled.begins && labelled.is_counted;
            counts[2] += agree && inferred.begins && labelled.begins;
            if (inferred.begins || labelled.begins)
                agree = inferred.begins && labelled.begins && labelled.is_counted &&
                        guess / entry(settings, POSITIONS) == label / entry(settings, POSITIONS);
        }
        counts[2] += agree;
    }
    local long *parts = (local long *)t.shared;
    UNROLLED for (int k = 0; k < 3; k++) {
        parts[t.member] = counts[k];
        MEET();
        if (!t.member) {
            long total = 0;
            for (int member = 0; member < min((long)TEAM, t.depth); member++) total += parts[member];
            integer_row(out, 0)[k] = total;
        }
        MEET();
    }
}
