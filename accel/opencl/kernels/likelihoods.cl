/* The likelihood of a label under a linear-chain CRF, and under CTC. Both sum over paths in
 * logarithms, and in doubles. A team takes a sequence, and its members share out the tags or states. */

INLINE global double *double_row(View x, long row) { return (global double *)x.data + row * x.stride; }

/* CRF. A step multiplies exponentials by the `odds`, exp(transition). Only where that would overflow
 * or underflow does it take an exp for each move. */

enum { START, END, MOVES }; /* rows of the transition */
#define LARGEST_ODDS 1e80
#define SMALLEST_SUM 1e-200

typedef struct {
    View sums; /* scratch, a row per step: the paths that reach each tag */
    View scores, transition, odds;
    global double *weights; /* scratch: three vectors of tags */
    long tags, first, last;
} Crf;

INLINE Crf crf_of(Task t, long sequence, View sums, View vectors, View scores, View transition, View odds, View offsets) {
    const Crf crf = {sums, scores, transition, odds, double_row(vectors, sequence), t.width,
                     entry(offsets, sequence), entry(offsets, sequence + 1)};
    return crf;
}

INLINE double largest_of(global const double *logs, long count) {
    double largest = -INFINITY;
    for (long k = 0; k < count; k++) largest = logs[k] > largest ? logs[k] : largest;
    return largest;
}

/* log(sum(exp(logs[k] + more[k * stride]))) */
static double log_sum_exp(global const double *logs, global const real *more, long stride, long count) {
    double largest = -INFINITY, sum = 0;
    for (long k = 0; k < count; k++) largest = logs[k] + more[k * stride] > largest ? logs[k] + more[k * stride] : largest;
    const double shift = isfinite(largest) ? largest : 0;
    for (long k = 0; k < count; k++) sum += exp(logs[k] + more[k * stride] - shift);
    return shift + log(sum);
}

/* The sum of weights[k] * odds[k * stride], or 0 if that cannot be trusted. */
INLINE double weighted_odds(global const double *weights, global const double *odds, long stride, long count) {
    double sum = 0;
    bool is_moderate = true;
    for (long k = 0; k < count; k++) sum += weights[k] * odds[k * stride], is_moderate &= odds[k * stride] < LARGEST_ODDS;
    return is_moderate && sum > SMALLEST_SUM ? sum : 0;
}

/* weights = exp(logs - the largest of them), for the members that have a tag. Returns that largest. */
INLINE double set_weights(Task t, Crf crf, global const double *logs) {
    const double shift = t.member < crf.tags ? largest_of(logs, crf.tags) : 0;
    EACH_BY_MEMBER(a, crf.tags) crf.weights[a] = exp(logs[a] - shift);
    return shift;
}

INLINE void crf_forward(Task t, Crf crf) {
    EACH_BY_MEMBER(b, crf.first < crf.last ? crf.tags : 0)
        double_row(crf.sums, crf.first)[b] = (double)row_of(crf.transition, START)[b] + row_of(crf.scores, crf.first)[b];
    MEET();
    for (long step = crf.first + 1; step < crf.last; step++) {
        global const double *before = double_row(crf.sums, step - 1);
        const double shift = set_weights(t, crf, before);
        MEET();
        EACH_BY_MEMBER(b, crf.tags) {
            const double sum = weighted_odds(crf.weights, double_row(crf.odds, MOVES) + b, crf.odds.stride, crf.tags);
            double_row(crf.sums, step)[b] =
                row_of(crf.scores, step)[b] +
                (sum > 0 ? shift + log(sum) : log_sum_exp(before, row_of(crf.transition, MOVES) + b, crf.transition.stride, crf.tags));
        }
        MEET();
    }
}

INLINE double crf_total(Crf crf) { return log_sum_exp(double_row(crf.sums, crf.last - 1), row_of(crf.transition, END), 1, crf.tags); }

PRIMITIVE crf_cost(Task t, View out, View sums, View vectors, View scores, View transition, View odds, View labels, View offsets) {
    EACH_SEQUENCE(sequence) {
        const Crf crf = crf_of(t, sequence, sums, vectors, scores, transition, odds, offsets);
        crf_forward(t, crf);
        if (!t.member) {
            double gold = 0;
            long from = START;
            for (long step = crf.first; step < crf.last; step++) {
                const long tag = *integer_row(labels, step);
                gold += (double)row_of(transition, from)[tag] + row_of(scores, step)[tag];
                from = MOVES + tag;
            }
            *row_of(out, sequence) = from == START ? 0 : crf_total(crf) - (gold + row_of(transition, END)[from - MOVES]);
        }
    }
}

/* The sum over the paths from tag a at `step` on, but for its own score, given `later`, those from
 * the next step on. Adds to `used` how often each move from there is taken. */
INLINE double crf_step_back(Crf crf, long step, long a, double shift, double total, global const double *later, global real *used) {
    global const double *odds = double_row(crf.odds, MOVES + a);
    global const real *moves = row_of(crf.transition, MOVES + a);
    const double reached = double_row(crf.sums, step)[a], sum = weighted_odds(crf.weights, odds, 1, crf.tags);
    const double factor = exp(reached + shift - total);
    for (long b = 0; b < crf.tags; b++)
        used[b] += (real)(sum > 0 ? factor * odds[b] * crf.weights[b] : exp(reached + moves[b] + later[b] - total));
    return sum > 0 ? shift + log(sum) : log_sum_exp(later, moves, 1, crf.tags);
}

/* out has a row for each of the `depth` steps, and then a whole transition for each sequence. */
PRIMITIVE crf_cost_grad(Task t, View out, View sums, View vectors, View scores, View transition, View odds, View labels,
                        View d_costs, View offsets) {
    const long tags = t.width;
    EACH_SEQUENCE(sequence) {
        const Crf crf = crf_of(t, sequence, sums, vectors, scores, transition, odds, offsets);
        const long own = t.depth + sequence * (MOVES + tags);
        const bool has_steps = crf.first < crf.last;
        const real weight = has_steps ? *row_of(d_costs, sequence) : 0;
        EACH_BY_MEMBER(at, (MOVES + tags) * tags) row_of(out, own + at / tags)[at % tags] = 0;
        crf_forward(t, crf);
        const double total = has_steps && t.member < tags ? crf_total(crf) : 0;
        for (long step = crf.last - 1; step >= crf.first; step--) {
            global double *onward = crf.weights + tags * (1 + step % 2), *later = crf.weights + tags * (2 - step % 2);
            const bool is_last = step == crf.last - 1;
            const double shift = is_last ? 0 : set_weights(t, crf, later);
            MEET();
            EACH_BY_MEMBER(a, tags) {
                global real *used = row_of(out, own + MOVES + a);
                const real score = row_of(scores, step)[a];
                const bool is_gold = a == *integer_row(labels, step);
                const double rest = is_last ? row_of(transition, END)[a] : crf_step_back(crf, step, a, shift, total, later, used);
                if (is_gold && !is_last) used[*integer_row(labels, step + 1)] -= 1;
                onward[a] = rest + score;
                const double through = double_row(sums, step)[a] + onward[a] - score;
                const real slope = weight * ((score == -INFINITY ? 0 : exp(through - total)) - is_gold);
                row_of(out, step)[a] = slope;
                if (is_last) row_of(out, own + END)[a] = slope;
                if (step == crf.first) row_of(out, own + START)[a] = slope;
                for (long b = 0; step == crf.first && b < tags; b++) used[b] *= weight;
            }
            MEET();
        }
    }
}

/* CTC. A label's states are its tokens, each between blanks. The number is the blank. */

typedef struct {
    View logits;
    global const long *tokens;
    global double *sums;   /* [steps + 2, states]: the paths up to each step, and room for two more rows */
    global double *totals; /* [steps]: the log of each softmax's divisor */
    long first_row, steps, states, blank;
} Ctc;

/* A sequence that cannot spell its label has no steps here. */
INLINE Ctc ctc_of(Task t, long sequence, View sums, View totals, View logits, View tokens, View steps, View labels, View places) {
    const long first = entry(steps, sequence), length = entry(labels, sequence + 1) - entry(labels, sequence);
    Ctc s = {logits, integer_row(tokens, entry(labels, sequence)), double_row(sums, entry(places, sequence)),
             double_row(totals, first), first, entry(steps, sequence + 1) - first, 2 * length + 1, t.numbers[0]};
    long needed = length;
    for (long k = 1; k < length; k++) needed += s.tokens[k] == s.tokens[k - 1];
    if (needed > s.steps) s.steps = 0;
    return s;
}

INLINE long ctc_class(Ctc s, long state) { return state % 2 ? s.tokens[state / 2] : s.blank; }
INLINE double ctc_log_p(Ctc s, long step, long state) { return row_of(s.logits, s.first_row + step)[ctc_class(s, state)] - s.totals[step]; }

static double log_of_three(double a, double b, double c) {
    const double largest = fmax(fmax(a, b), c), shift = largest == -INFINITY ? 0 : largest;
    return shift + log(exp(a - shift) + exp(b - shift) + exp(c - shift));
}

/* The sums at `step`, from those of the step before it in `direction`, unless it is the first that way. */
INLINE void ctc_step(Task t, Ctc s, long step, int direction, bool is_first, global const double *before, global double *sums) {
    EACH_BY_MEMBER(passed, s.states) {
        const long state = direction > 0 ? passed : s.states - 1 - passed;
        const bool skips = passed > 1 && ctc_class(s, state) != ctc_class(s, state - 2 * direction);
        if (is_first)
            sums[state] = passed < 2 ? ctc_log_p(s, step, state) : -INFINITY;
        else
            sums[state] = ctc_log_p(s, step, state) + log_of_three(before[state], passed ? before[state - direction] : -INFINITY,
                                                                   skips ? before[state - 2 * direction] : -INFINITY);
    }
    MEET();
}

/* Fills the sums and the totals. Returns the log of the probability of the label. */
INLINE double ctc_forward(Task t, Ctc s) {
    EACH_BY_MEMBER(step, s.steps) {
        global const real *logits = row_of(s.logits, s.first_row + step);
        real largest = -INFINITY;
        double sum = 0;
        for (long k = 0; k < t.width; k++) largest = logits[k] > largest ? logits[k] : largest;
        for (long k = 0; k < t.width; k++) sum += exp(logits[k] - largest);
        s.totals[step] = largest + log(sum);
    }
    MEET();
    for (long step = 0; step < s.steps; step++)
        ctc_step(t, s, step, 1, step == 0, s.sums + (step - 1) * s.states, s.sums + step * s.states);
    global const double *end = s.sums + s.steps * s.states;
    return s.steps ? log_of_three(end[-1], s.states > 1 ? end[-2] : -INFINITY, -INFINITY) : 0;
}

PRIMITIVE ctc_loss(Task t, View out, View sums, View totals, View logits, View tokens, View steps, View labels, View places) {
    EACH_SEQUENCE(sequence) {
        const double spelt = ctc_forward(t, ctc_of(t, sequence, sums, totals, logits, tokens, steps, labels, places));
        if (!t.member) *row_of(out, sequence) = 0 - spelt;
    }
}

PRIMITIVE ctc_loss_grad(Task t, View out, View sums, View totals, View logits, View tokens, View steps, View labels,
                        View places, View d_losses) {
    EACH_SEQUENCE(sequence) {
        const Ctc s = ctc_of(t, sequence, sums, totals, logits, tokens, steps, labels, places);
        const double spelt = ctc_forward(t, s);
        MEET();
        for (long step = s.steps - 1; step >= 0; step--) {
            global double *onward = s.sums + (s.steps + step % 2) * s.states;
            ctc_step(t, s, step, -1, step == s.steps - 1, s.sums + (s.steps + 1 - step % 2) * s.states, onward);
            EACH_BY_MEMBER(state, s.states) s.sums[step * s.states + state] += onward[state];
        }
        MEET();
        /* Several states may have one class, so here members share out the steps. */
        EACH_BY_MEMBER(step, entry(steps, sequence + 1) - s.first_row) {
            global real *to = row_of(out, s.first_row + step);
            for (long k = 0; k < t.width; k++)
                to[k] = s.steps ? exp((real)(row_of(logits, s.first_row + step)[k] - s.totals[step])) : 0;
            for (long state = 0; s.steps && state < s.states; state++) {
                const double log_p = ctc_log_p(s, step, state);
                if (log_p != -INFINITY) to[ctc_class(s, state)] -= exp((real)(s.sums[step * s.states + state] - log_p - spelt));
            }
            for (long k = 0; s.steps && k < t.width; k++) to[k] *= *row_of(d_losses, sequence);
        }
    }
}
