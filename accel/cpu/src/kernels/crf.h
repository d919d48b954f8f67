/* The linear-chain CRF, and counting the chunks that tags mark. The offsets of the sequences are the
 * last operand. For the CRF, a task's rows are sequences, and its width is the number of tags. */

enum { CRF_START, CRF_END, CRF_MOVES }; /* rows of the transition */
enum { VITERBI_STRIP = 8 };             /* vectors of tags whose best scores stay in registers */

/* Whether none is NaN or +inf. Then no sum of two such numbers is NaN. */
INLINE int all_below_infinity(const real *x, int64_t count) {
    mask odd = {0};
    EACH_VECTOR(count, odd |= ~(load_some(x + i, n, 0) < (real)INFINITY));
    return !any_lane(odd);
}

/* next[b] = the largest best[a] + moves[a][b], for at least a vector of tags and no NaN. Vectors
 * that would pass the last tag overlap the one before. */
static void best_moves_of_numbers(real *next, const real *best, const rf_view *transition, int64_t tags) {
    for (int64_t strip = 0; strip < tags; strip += VITERBI_STRIP * LANES) {
        int64_t at[VITERBI_STRIP];
        vec largest[VITERBI_STRIP];
        for (int k = 0; k < VITERBI_STRIP; k++) {
            at[k] = rf_min(strip + k * LANES, tags - LANES);
            largest[k] = splat(-INFINITY);
        }
        for (int64_t a = 0; a < tags; a++) {
            const real *moves = row_of(transition, CRF_MOVES + a);
#pragma GCC unroll 8
            for (int k = 0; k < VITERBI_STRIP; k++) largest[k] = raised_to(best[a] + load(moves + at[k]), largest[k]);
        }
        for (int k = 0; k < VITERBI_STRIP; k++) store(next + at[k], largest[k]);
    }
}

/* The same for any scores. */
static void best_moves(real *next, const real *best, const rf_view *transition, int64_t tags) {
    EACH_VECTOR(tags, vec largest = splat(-INFINITY);
                for (int64_t a = 0; a < tags; a++)
                    largest = maximum(best[a] + load_some(row_of(transition, CRF_MOVES + a) + i, n, 0), largest);
                store_some(next + i, largest, n));
}

/* The first a with the highest best[a] + onward[a * stride]. */
INLINE int64_t best_tag(const real *best, const real *onward, int64_t stride, int64_t tags) {
    int64_t tag = 0;
    real highest = best[0] + onward[0];
    for (int64_t a = 1; a < tags; a++) {
        const real score = best[a] + onward[a * stride];
        if (ranks_below(highest, score)) highest = score, tag = a;
    }
    return tag;
}

/* Going forward keeps only the best scores. Going back works out where the path came from, which
 * is one column of moves for each step rather than all of them. */
static void viterbi(const rf_task *task) {
    const rf_view *path = &task->views[0], *best = &task->views[1];
    const rf_view *scores = &task->views[2], *transition = &task->views[3];
    const int64_t tags = task->width;
    int is_plain = tags >= LANES;
    for (int64_t a = 0; a < tags; a++) is_plain &= all_below_infinity(row_of(transition, CRF_MOVES + a), tags);
    EACH_OWN_ROW {
        const rf_range steps = segment_of(task, row);
        for (int64_t t = steps.first; t < steps.last; t++) {
            real *next = row_of(best, t);
            if (t == steps.first)
                copy(next, row_of(transition, CRF_START), tags);
            else if (is_plain && all_below_infinity(row_of(best, t - 1), tags))
                best_moves_of_numbers(next, row_of(best, t - 1), transition, tags);
            else
                best_moves(next, row_of(best, t - 1), transition, tags);
            accumulate(next, row_of(scores, t), 1, tags);
        }
        const real *onward = row_of(transition, CRF_END);
        for (int64_t t = steps.last - 1, stride = 1; t >= steps.first; t--, stride = transition->stride) {
            const int64_t tag = *integer_row(path, t) = best_tag(row_of(best, t), onward, stride, tags);
            onward = row_of(transition, CRF_MOVES) + tag;
        }
    }
}

/* The likelihood sums over paths in logarithms, and in doubles. A step multiplies exponentials by
 * the `odds`, exp(transition). Only where that would underflow does it take an exp for each move. */

static const double CRF_LARGEST_ODDS = 1e80, CRF_SMALLEST_SUM = 1e-200;

typedef struct {
    const rf_view *sums;    /* scratch, a row per step: the paths that reach each tag */
    const rf_view *vectors; /* scratch, a row per sequence: three vectors of tags */
    const rf_view *scores, *transition, *odds, *labels;
    int64_t tags;
    int has_moderate_odds;
} crf_model;

INLINE double *double_row(const rf_view *view, int64_t row) { return (double *)view->data + row * view->stride; }

static crf_model crf_model_of(const rf_task *task) {
    const rf_view *v = task->views;
    crf_model crf = {&v[1], &v[2], &v[3], &v[4], &v[5], &v[6], task->width, 1};
    for (int64_t a = 0; a < crf.tags; a++)
        for (int64_t b = 0; b < crf.tags; b++)
            crf.has_moderate_odds &= double_row(crf.odds, CRF_MOVES + a)[b] < CRF_LARGEST_ODDS;
    return crf;
}

/* A label that failed its check is -1, and nothing that follows from it is used. */
INLINE int64_t crf_label(const crf_model *crf, int64_t t) {
    const int64_t tag = *integer_row(crf->labels, t);
    return tag < 0 ? 0 : tag;
}

/* log(sum(exp(logs[k] + more[k * stride]))) */
static double log_sum_exp(const double *logs, const real *more, int64_t stride, int64_t count) {
    double largest = -INFINITY, sum = 0;
    for (int64_t k = 0; k < count; k++) /* not fmax, on which GCC 12 for Arm crashes */
        largest = logs[k] + more[k * stride] > largest ? logs[k] + more[k * stride] : largest;
    const double shift = isfinite(largest) ? largest : 0;
    for (int64_t k = 0; k < count; k++) sum += exp(logs[k] + more[k * stride] - shift);
    return shift + log(sum);
}

/* weights = exp(logs - shift), where the shift, which it returns, is the largest of the logs.
 * Unless that is finite, some weight is NaN. */
static double shifted_exps(double *weights, const double *logs, int64_t count) {
    double largest = -INFINITY;
    for (int64_t k = 0; k < count; k++) largest = logs[k] > largest ? logs[k] : largest;
    for (int64_t k = 0; k < count; k++) weights[k] = exp(logs[k] - largest);
    return largest;
}

/* Fills the sums of a sequence that is not empty. Returns the log of the sum over all its paths. */
static double crf_forward(const crf_model *crf, rf_range steps, double *restrict weights) {
    const int64_t tags = crf->tags;
    const rf_view *transition = crf->transition;
    for (int64_t b = 0; b < tags; b++)
        double_row(crf->sums, steps.first)[b] =
            (double)row_of(transition, CRF_START)[b] + row_of(crf->scores, steps.first)[b];
    for (int64_t t = steps.first + 1; t < steps.last; t++) {
        const double *before = double_row(crf->sums, t - 1), shift = shifted_exps(weights, before, tags);
        double *restrict sums = double_row(crf->sums, t);
        for (int64_t b = 0; b < tags; b++) sums[b] = 0;
        for (int64_t a = 0; a < tags; a++) {
            const double *restrict odds = double_row(crf->odds, CRF_MOVES + a);
            for (int64_t b = 0; b < tags; b++) sums[b] += weights[a] * odds[b];
        }
        for (int64_t b = 0; b < tags; b++) {
            const real *into = row_of(transition, CRF_MOVES) + b;
            const int is_safe = crf->has_moderate_odds && sums[b] > CRF_SMALLEST_SUM;
            sums[b] = is_safe ? shift + log(sums[b]) : log_sum_exp(before, into, transition->stride, tags);
            sums[b] += row_of(crf->scores, t)[b];
        }
    }
    return log_sum_exp(double_row(crf->sums, steps.last - 1), row_of(transition, CRF_END), 1, tags);
}

static void crf_cost(const rf_task *task) {
    const crf_model crf = crf_model_of(task);
    EACH_OWN_ROW {
        const rf_range steps = segment_of(task, row);
        double cost = 0, gold = 0;
        if (steps.first < steps.last) {
            int64_t from = CRF_START;
            for (int64_t t = steps.first; t < steps.last; t++) {
                const int64_t tag = crf_label(&crf, t);
                gold += (double)row_of(crf.transition, from)[tag] + row_of(crf.scores, t)[tag];
                from = CRF_MOVES + tag;
            }
            gold += row_of(crf.transition, CRF_END)[from - CRF_MOVES];
            cost = crf_forward(&crf, steps, double_row(crf.vectors, row)) - gold;
        }
        *row_of(&task->views[0], row) = cost;
    }
}

INLINE double dot_of_doubles(const double *a, const double *b, int64_t count) {
    double sums[8] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int k = 0; k < 8; k++) sums[k] += a[i + k] * b[i + k];
    for (; i < count; i++) sum += a[i] * b[i];
    for (int k = 0; k < 8; k++) sum += sums[k];
    return sum;
}

/* From `later`, the sums over the paths from step t + 1 on, make `onward`, those from step t on.
 * Add to `uses`, the rows of moves from `first_row`, how often each is taken between the two. */
static void crf_step_back(const crf_model *crf, int64_t t, double total, const double *later, double *onward,
                          double *restrict weights, const rf_view *uses, int64_t first_row) {
    const int64_t tags = crf->tags;
    const double shift = shifted_exps(weights, later, tags), *sums = double_row(crf->sums, t);
    for (int64_t a = 0; a < tags; a++) {
        const double *restrict odds = double_row(crf->odds, CRF_MOVES + a);
        const real *moves = row_of(crf->transition, CRF_MOVES + a);
        real *restrict used = row_of(uses, first_row + a);
        const double sum = dot_of_doubles(odds, weights, tags);
        if (crf->has_moderate_odds && sum > CRF_SMALLEST_SUM) {
            const double factor = exp(sums[a] + shift - total);
            for (int64_t b = 0; b < tags; b++) used[b] += (real)(factor * odds[b] * weights[b]);
            onward[a] = shift + log(sum);
        } else {
            for (int64_t b = 0; b < tags; b++) used[b] += exp(sums[a] + moves[b] + later[b] - total);
            onward[a] = log_sum_exp(later, moves, 1, tags);
        }
        onward[a] += row_of(crf->scores, t)[a];
    }
}

/* out has a row for each of the `depth` steps, and then a whole transition for each sequence. */
static void crf_cost_grad(const rf_task *task) {
    const crf_model crf = crf_model_of(task);
    const rf_view *out = &task->views[0];
    const int64_t tags = crf.tags;
    EACH_OWN_ROW {
        const rf_range steps = segment_of(task, row);
        const int64_t own = task->depth + row * (CRF_MOVES + tags);
        for (int64_t k = 0; k < CRF_MOVES + tags; k++) fill(row_of(out, own + k), 0, tags);
        if (steps.first == steps.last) continue;
        double *weights = double_row(crf.vectors, row);
        const double total = crf_forward(&crf, steps, weights);
        const real weight = *row_of(&task->views[7], row);
        for (int64_t t = steps.last - 1; t >= steps.first; t--) {
            double *onward = weights + tags * (1 + t % 2), *later = weights + tags * (2 - t % 2);
            const real *scores = row_of(crf.scores, t);
            if (t == steps.last - 1) {
                for (int64_t a = 0; a < tags; a++) onward[a] = (double)row_of(crf.transition, CRF_END)[a] + scores[a];
            } else {
                crf_step_back(&crf, t, total, later, onward, weights, out, own + CRF_MOVES);
                row_of(out, own + CRF_MOVES + crf_label(&crf, t))[crf_label(&crf, t + 1)] -= 1;
            }
            for (int64_t a = 0; a < tags; a++) {
                const double through = double_row(crf.sums, t)[a] + onward[a] - scores[a];
                const double uses = scores[a] == -INFINITY ? 0 : exp(through - total);
                row_of(out, t)[a] = weight * (uses - (a == crf_label(&crf, t)));
            }
        }
        copy(row_of(out, own + CRF_START), row_of(out, steps.first), tags);
        copy(row_of(out, own + CRF_END), row_of(out, steps.last - 1), tags);
        for (int64_t k = own + CRF_MOVES; k < own + CRF_MOVES + tags; k++)
            scale(row_of(out, k), row_of(out, k), weight, tags);
    }
}

/* Where one tagging is: the type of the chunk that the next tag may continue, or -1. */
typedef struct {
    int64_t open_type;
    int begins, is_counted; /* of the latest tag, and of its chunk */
} chunker;

/* The settings are the fields of CountChunks. */
INLINE void read_tag(chunker *state, int64_t tag, const double *settings) {
    const int64_t positions = settings[0], continuing = settings[1], closing = settings[2];
    tag = tag < 0 ? 0 : tag; /* it has failed its check */
    const int64_t type = tag / positions, position = 1 << tag % positions;
    state->begins = type != state->open_type || !(position & continuing);
    state->is_counted = settings[3 + type] != 0;
    state->open_type = position & closing ? -1 : type;
}

/* out [1, 3] from two taggings of `depth` sequences. */
static void count_chunks(const rf_task *task) {
    const int64_t positions = task->instruction->numbers[0];
    if (rf_own_rows(task).first == rf_own_rows(task).last) return;
    int64_t *counts = memset(task->views[0].data, 0, 3 * sizeof(int64_t));
    for (int64_t sequence = 0; sequence < task->depth; sequence++) {
        const rf_range steps = segment_of(task, sequence);
        chunker inferred = {.open_type = -1}, labelled = inferred;
        int agree = 0; /* both are in a chunk that counts, of one type and from one row */
        for (int64_t t = steps.first; t < steps.last; t++) {
            const int64_t guess = *integer_row(&task->views[1], t), label = *integer_row(&task->views[2], t);
            read_tag(&inferred, guess, task->instruction->numbers);
            read_tag(&labelled, label, task->instruction->numbers);
            counts[0] += inferred.begins && inferred.is_counted;
            counts[1] += labelled.begins && labelled.is_counted;
            counts[2] += agree && inferred.begins && labelled.begins;
            if (inferred.begins || labelled.begins)
                agree = inferred.begins && labelled.begins && labelled.is_counted && guess / positions == label / positions;
        }
        counts[2] += agree;
    }
}

#define CRF_KERNELS KERNEL(viterbi), KERNEL(crf_cost), KERNEL(crf_cost_grad), KERNEL(count_chunks),
