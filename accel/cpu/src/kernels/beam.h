/* Beam search. Its tensors have room for more rows than are in use, and their LoD is in the plan. */

INLINE const int64_t *integers_of(const rf_view *view) { return (const int64_t *)view->data; }

/* (out [rows, 1]; offsets, how many sequences they have): the sequence of each row, or -1. */
static void sequence_of_row(const rf_task *task) {
    const int64_t *offsets = integers_of(&task->views[1]), sequences = *integers_of(&task->views[2]);
    int64_t *out = (int64_t *)task->views[0].data;
    for (int64_t row = 0, sequence = 0; row < task->last; row++) {
        while (sequence < sequences && offsets[sequence + 1] <= row) sequence++;
        out[row] = sequence < sequences ? sequence : -1;
    }
}

/* A row of a beam: a prefix, and the column that continues it, or -1 if it has finished. */
typedef struct {
    int64_t prefix, column;
    double score;
} candidate;

INLINE int ranks_behind(candidate a, candidate b) {
    return a.score < b.score || (a.score == b.score && a.prefix < b.prefix);
}

/* Keeps `beam` best first. A candidate that ties with the last of a full beam takes its place. */
INLINE int64_t offer(candidate *beam, int64_t held, int64_t size, candidate new) {
    if (held == size && ranks_behind(new, beam[--held])) return size;
    int64_t at = held;
    for (; at > 0 && ranks_behind(beam[at - 1], new); at--) beam[at] = beam[at - 1];
    beam[at] = new;
    return held + 1;
}

/* (beams [sources, 3 * beam_size], as candidates; source offsets, pre_ids, pre_scores, scores
 * [prefixes, width]), with the numbers: beam_size, end_id. Each source's beam is grouped by prefix,
 * and its unused places have the prefix -1. A NaN has no rank, so it fails the run. */
static void best_candidates(const rf_task *task) {
    const rf_view *pre_ids = &task->views[2], *pre_scores = &task->views[3], *scores = &task->views[4];
    const int64_t *offsets = integers_of(&task->views[1]);
    const int64_t size = task->instruction->numbers[0], end_id = task->instruction->numbers[1];
    const rf_range own = rf_own_rows(task);
    for (int64_t source = own.first; source < own.last; source++) {
        candidate *beam = (candidate *)task->views[0].data + source * size;
        int64_t held = 0, is_over = 1;
        for (int64_t prefix = offsets[source]; prefix < offsets[source + 1]; prefix++) {
            const int has_finished = integer_at(pre_ids, prefix * pre_ids->stride) == end_id;
            const real *row = has_finished ? row_of(pre_scores, prefix) : row_of(scores, prefix);
            for (int64_t j = 0; j < (has_finished ? 1 : task->width); j++) {
                if (held == size && row[j] < beam[size - 1].score) continue;
                if (row[j] != row[j]) rf_fail(task);
                held = offer(beam, held, size, (candidate){prefix, has_finished ? -1 : j, row[j]});
            }
        }
        for (int64_t k = 0; k < held; k++) {
            const candidate moved = beam[k];
            int64_t at = k;
            for (; at > 0 && beam[at - 1].prefix > moved.prefix; at--) beam[at] = beam[at - 1];
            beam[at] = moved, is_over &= moved.column < 0;
        }
        for (int64_t k = is_over ? 0 : held; k < size; k++) beam[k].prefix = -1;
    }
}

/* (out [rows, 3]; beams, [ids]), with the number end_id: each kept candidate's prefix, id and the
 * bits of its score, and -1 in the rows after them. */
static void kept_candidates(const rf_task *task) {
    const candidate *beams = (const candidate *)task->views[1].data;
    const rf_view *ids = task->instruction->operand_count > 2 ? &task->views[2] : NULL;
    candidate *out = (candidate *)task->views[0].data;
    int64_t kept = 0;
    for (const candidate *each = beams; each < beams + task->last; each++) {
        if (each->prefix < 0) continue;
        const int64_t id = each->column < 0 ? (int64_t)task->instruction->numbers[0]
                           : ids            ? integer_at(ids, each->prefix * ids->stride + each->column)
                                            : each->column;
        out[kept++] = (candidate){each->prefix, id, each->score};
    }
    for (; kept < task->last; kept++) out[kept] = (candidate){-1, -1, 0};
}

/* (out [rows, 1]; kept candidates) */
static void candidate_scores(const rf_task *task) {
    for (int64_t row = 0; row < task->last; row++)
        *row_of(&task->views[0], row) = ((const candidate *)task->views[1].data)[row].score;
}

/* (offsets [rows, 1]; kept candidates [depth, 3]): where each prefix's rows begin. */
static void candidate_offsets(const rf_task *task) {
    const candidate *kept = (const candidate *)task->views[1].data;
    for (int64_t prefix = 0, row = 0; prefix < task->last; prefix++) {
        while (row < task->depth && kept[row].prefix >= 0 && kept[row].prefix < prefix) row++;
        ((int64_t *)task->views[0].data)[prefix] = row;
    }
}

/* The parts of a step's ids or scores in an array, in the order of `padding.parts`. */
enum { ROW_COUNT, SOURCE_OFFSETS, PREFIX_COUNT, PREFIX_OFFSETS, ELEMENTS };

INLINE const int64_t *part_of_step(const rf_array *steps, int64_t step, int part) {
    return (const int64_t *)steps->slots[step].parts[part];
}

INLINE real score_at(const rf_array *scores, int64_t step, int64_t row) {
    return ((const real *)scores->slots[step].parts[ELEMENTS])[row];
}

/* The rows of the source's last step that has any, and that step. */
static rf_range final_beam(const rf_array *ids, int64_t source, int64_t *step) {
    rf_range rows = {0, 0};
    for (*step = ids->length; *step > 0 && rows.first == rows.last;) {
        const int64_t *prefixes = part_of_step(ids, --*step, SOURCE_OFFSETS) + source;
        const int64_t *starts = part_of_step(ids, *step, PREFIX_OFFSETS);
        rows = (rf_range){starts[prefixes[0]], starts[prefixes[1]]};
    }
    return rows;
}

/* Writes the tokens that lead to a row, and returns how many, or -1 if the steps do not fit. */
static int64_t trace_back(const rf_array *ids, const rf_array *scores, int64_t step, int64_t row,
                          int64_t end_id, int64_t *tokens, real *token_scores) {
    int64_t at = step + 1;
    const int64_t end = at;
    for (; step >= 0; step--) {
        if (row >= rf_min(*part_of_step(ids, step, ROW_COUNT), *part_of_step(scores, step, ROW_COUNT))) return -1;
        const int64_t id = part_of_step(ids, step, ELEMENTS)[row], *starts = part_of_step(ids, step, PREFIX_OFFSETS);
        if (id != end_id || at == end) tokens[--at] = id, token_scores[at] = score_at(scores, step, row);
        int64_t low = 0, high = *part_of_step(ids, step, PREFIX_COUNT);
        while (high - low > 1) *(starts[(low + high) / 2] <= row ? &low : &high) = (low + high) / 2;
        row = low;
    }
    memmove(tokens, tokens + at, (end - at) * sizeof *tokens);
    memmove(token_scores, token_scores + at, (end - at) * sizeof *token_scores);
    return end - at;
}

/* (a new array; the arrays of ids and of scores, a score for its dtype), for `rows` sources, with the
 * number end_id. The new array's one slot has both levels of offsets, the ids and the scores. */
static void trace_beams(const rf_task *task) {
    const rf_array *ids = array_in(&task->views[1]), *scores = array_in(&task->views[2]);
    if (!ids->length || scores->length < ids->length) return rf_fail(task);
    for (int64_t step = 0; step < ids->length; step++)
        if (!part_of_step(ids, step, ELEMENTS) || !part_of_step(scores, step, ELEMENTS)) return rf_fail(task);
    int64_t total = 0, step;
    for (int64_t source = 0; source < task->last; source++) {
        const rf_range rows = final_beam(ids, source, &step);
        total += rows.last - rows.first;
    }
    new_array(task);
    if (task->launch->status || !extend(task, array_in(task->views), 1)) return;
    char **parts = array_in(task->views)->slots->parts;
    const int64_t counts[] = {task->last + 1, total + 1, total * ids->length, total * ids->length, total};
    for (int k = 0; k < 5; k++)
        if (!(parts[k] = rf_allocate(task->launch, rf_bytes(counts[k], sizeof(int64_t))))) return;
    int64_t *beams = (int64_t *)parts[0], *ends = (int64_t *)parts[1], *ranked = (int64_t *)parts[4];
    beams[0] = ends[0] = 0;
    for (int64_t source = 0; source < task->last; source++) {
        const rf_range rows = final_beam(ids, source, &step);
        for (int64_t row = rows.first; row < rows.last; row++) {
            const real score = score_at(scores, step, row);
            int64_t at = row - rows.first;
            for (; at > 0 && score_at(scores, step, ranked[at - 1]) < score; at--) ranked[at] = ranked[at - 1];
            ranked[at] = row;
            if (score != score) return rf_fail(task);
        }
        beams[source + 1] = beams[source] + rows.last - rows.first;
        for (int64_t k = beams[source]; k < beams[source + 1]; k++) {
            const int64_t length = trace_back(ids, scores, step, ranked[k - beams[source]], task->instruction->numbers[0],
                                              (int64_t *)parts[2] + ends[k], (real *)parts[3] + ends[k]);
            if (length < 0) return rf_fail(task);
            ends[k + 1] = ends[k] + length;
        }
    }
}

#define BEAM_KERNELS                                                                           \
    KERNEL(sequence_of_row), KERNEL(best_candidates), KERNEL(kept_candidates),                 \
        KERNEL(candidate_scores), KERNEL(candidate_offsets), KERNEL(trace_beams),
