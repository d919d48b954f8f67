/* Connectionist temporal classification. A task's rows are sequences, and its width is the number
 * of classes. A label's states are its tokens, each between blanks. Paths are summed in logarithms,
 * and in doubles. */

enum { CTC_BLOCK = 64 }; /* states at a time, a whole number of vectors */

typedef struct {
    const rf_view *logits;
    const int64_t *tokens;
    int64_t first_row, steps, states, classes, blank;
    double *sums;   /* [steps + 2, states]: the paths up to each step, and room for two more rows */
    double *totals; /* [steps]: the log of each softmax's divisor */
} ctc_sequence;

static ctc_sequence ctc_sequence_of(const rf_task *task, int64_t row) {
    const rf_view *v = task->views;
    const int64_t *steps = integer_row(&v[5], row), *tokens = integer_row(&v[6], row);
    return (ctc_sequence){
        .logits = &v[3],
        .tokens = integer_row(&v[4], tokens[0]),
        .first_row = steps[0],
        .steps = steps[1] - steps[0],
        .states = 2 * (tokens[1] - tokens[0]) + 1,
        .classes = task->width,
        .blank = (int64_t)task->instruction->numbers[0],
        .sums = double_row(&v[1], *integer_row(&v[7], row)),
        .totals = double_row(&v[2], steps[0]),
    };
}

/* A token that failed its check is -1, and nothing that follows from it is used. */
INLINE int64_t ctc_class(const ctc_sequence *s, int64_t state) {
    return state % 2 && s->tokens[state / 2] >= 0 ? s->tokens[state / 2] : s->blank;
}

INLINE double ctc_log_p(const ctc_sequence *s, int64_t t, int64_t state) {
    return row_of(s->logits, s->first_row + t)[ctc_class(s, state)] - s->totals[t];
}

static int ctc_can_spell(const ctc_sequence *s) {
    int64_t needed = s->states / 2;
    for (int64_t k = 1; k < s->states / 2; k++) needed += s->tokens[k] == s->tokens[k - 1];
    return s->steps > 0 && needed <= s->steps;
}

/* log(exp(a) + exp(b) + exp(c)) is the largest of them, which this returns, plus ctc_excess of how
 * far the others are below it. Only the first needs a double. None of them is +inf. */
INLINE double ctc_largest(double a, double b, double c, real *gap, real *other_gap) {
    const double low = a < b ? a : b, high = a < b ? b : a;
    const double largest = c > high ? c : high, other = c > high ? high : c;
    const double shift = largest == -INFINITY ? 0 : largest;
    *gap = low - shift, *other_gap = other - shift;
    return largest;
}

INLINE vec ctc_excess(vec gap, vec other_gap) {
    const real negligible = -80;
    return vec_log1p(exp_moderate(at_least(gap, negligible)) + exp_moderate(at_least(other_gap, negligible)));
}

/* The sums at step t, from those of the step before it in `direction`, which are NULL at an end. */
INLINE void ctc_step(const ctc_sequence *s, int64_t t, int direction, const double *before, double *sums) {
    const int64_t start = direction > 0 ? 0 : s->states - 1;
    for (int64_t passed = 0, state = start; !before && passed < s->states; passed++, state += direction)
        sums[state] = passed < 2 ? ctc_log_p(s, t, state) : -INFINITY;
    for (int64_t first = 0; before && first < s->states; first += CTC_BLOCK) {
        const int64_t count = rf_min(CTC_BLOCK, s->states - first);
        real gaps[CTC_BLOCK] = {0}, other_gaps[CTC_BLOCK] = {0};
        for (int64_t k = 0; k < count; k++) {
            const int64_t passed = first + k, state = start + passed * direction;
            const int skips = passed > 1 && ctc_class(s, state) != ctc_class(s, state - 2 * direction);
            const double moved = passed ? before[state - direction] : -INFINITY;
            const double skipped = skips ? before[state - 2 * direction] : -INFINITY;
            sums[state] = ctc_log_p(s, t, state) + ctc_largest(before[state], moved, skipped, gaps + k, other_gaps + k);
        }
        for (int64_t k = 0; k < count; k += LANES) store(gaps + k, ctc_excess(load(gaps + k), load(other_gaps + k)));
        for (int64_t k = 0; k < count; k++) sums[start + (first + k) * direction] += gaps[k];
    }
}

static double log_of_divisor(const real *logits, int64_t count) {
    vec best = splat(-INFINITY), sum = splat(0);
    real largest = -INFINITY;
    EACH_VECTOR(count, best = maximum(load_some(logits + i, n, -INFINITY), best));
    for (int lane = 0; lane < LANES; lane++) largest = best[lane] > largest ? best[lane] : largest;
    EACH_VECTOR(count, sum += vec_exp(load_some(logits + i, n, -INFINITY) - largest));
    return largest + log(sum_of_lanes(sum));
}

/* Fills the sums and the totals. Returns the log of the probability of the label. */
static double ctc_forward(const ctc_sequence *s) {
    for (int64_t t = 0; t < s->steps; t++) {
        s->totals[t] = log_of_divisor(row_of(s->logits, s->first_row + t), s->classes);
        ctc_step(s, t, 1, t ? s->sums + (t - 1) * s->states : NULL, s->sums + t * s->states);
    }
    const double *end = s->sums + s->steps * s->states;
    real gap, other_gap;
    const double largest = ctc_largest(end[-1], s->states > 1 ? end[-2] : -INFINITY, -INFINITY, &gap, &other_gap);
    return largest + ctc_excess(splat(gap), splat(other_gap))[0];
}

static void ctc_loss(const rf_task *task) {
    EACH_OWN_ROW {
        const ctc_sequence s = ctc_sequence_of(task, row);
        *row_of(&task->views[0], row) = ctc_can_spell(&s) ? 0 - ctc_forward(&s) : 0;
    }
}

static void ctc_loss_grad(const rf_task *task) {
    EACH_OWN_ROW {
        const ctc_sequence s = ctc_sequence_of(task, row);
        if (!ctc_can_spell(&s)) {
            for (int64_t t = 0; t < s.steps; t++) fill(row_of(&task->views[0], s.first_row + t), 0, s.classes);
            continue;
        }
        const double spelt = ctc_forward(&s), *later = NULL;
        const real weight = *row_of(&task->views[8], row);
        for (int64_t t = s.steps - 1; t >= 0; t--) {
            real *out = row_of(&task->views[0], s.first_row + t);
            const real *logits = row_of(s.logits, s.first_row + t);
            const real total = s.totals[t], rest = s.totals[t] - total; /* what rounding left of it */
            double *onward = s.sums + (s.steps + t % 2) * s.states;
            ctc_step(&s, t, -1, later, onward);
            EACH_VECTOR(s.classes, store_some(out + i, vec_exp(load_some(logits + i, n, 0) - total - rest), n));
            for (int64_t state = 0; state < s.states; state++) {
                const double log_p = ctc_log_p(&s, t, state), through = s.sums[t * s.states + state] + onward[state];
                if (log_p != -INFINITY) out[ctc_class(&s, state)] -= LIBM(exp)(through - log_p - spelt);
            }
            scale(out, out, weight, s.classes);
            later = onward;
        }
    }
}

#define CTC_KERNELS KERNEL(ctc_loss), KERNEL(ctc_loss_grad),
