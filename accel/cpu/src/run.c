/* Executes a plan: one call and one OpenMP team, whose threads all walk the same instructions. */
#include <pthread.h>
#include <stddef.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "task.h"
#include "team.h"

extern const rf_kernel rf_baseline_f32[], rf_baseline_f64[];
#ifdef __x86_64__
#include <xmmintrin.h>
extern const rf_kernel rf_avx2_f32[], rf_avx2_f64[], rf_avx512_f32[], rf_avx512_f64[];
#endif

/* By level, then by dtype. */
static const rf_kernel *const KERNELS[][2] = {
    {rf_baseline_f32, rf_baseline_f64},
#ifdef __x86_64__
    {rf_avx2_f32, rf_avx2_f64},
    {rf_avx512_f32, rf_avx512_f64},
#endif
};

static const int64_t ITEM_BYTES[] = {4, 8, 4, 8};

/* Below this much work, counted in simple operations on one element, meeting up costs more than a
 * second thread saves. */
enum { WORK_WORTH_SHARING = 16384 };

int rf_best_level(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return RF_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return RF_AVX2;
#endif
    return RF_BASELINE;
}

const char *rf_kernel_name(int number) { return rf_baseline_f32[number].name; }

/* libgomp's threads do not survive a fork, and a team that waits for them hangs. */
static int forked;
static void note_fork(void) { forked = 1; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

int rf_thread_count(void) {
#ifdef _OPENMP
    if (!forked) return omp_get_max_threads();
#endif
    return 1;
}

int64_t rf_scratch_bytes(void) { return RF_SCRATCH_BYTES + RF_ALIGNMENT; }

static char *aligned(char *pointer) { return pointer + (-(uintptr_t)pointer & (RF_ALIGNMENT - 1)); }

int64_t rf_lay_out(const rf_plan *plan, const int64_t *sizes, char **buffers, char *workspace) {
    int64_t used = 0;
    for (int k = 0; k < plan->slot_count; k++) {
        if (workspace) buffers[k] = aligned(workspace) + used;
        const int64_t bytes = sizes[plan->slots[k].rows] * plan->slots[k].row_bytes;
        /* The odd extra line keeps equal slots from all falling into the same cache sets. */
        used += (rf_ceil_div(bytes, RF_ALIGNMENT) + 5) * RF_ALIGNMENT;
    }
    return used + RF_ALIGNMENT;
}

/* One thread's state during a run. */
typedef struct {
    const int64_t *sizes;
    char *const *buffers;
    char *scratch;
    int *failed;
    int level;
} runner;

/* Vanishing gradients and decaying moments turn subnormal, which some processors handle a hundred
 * times more slowly. */
static void flush_tiny(int wanted) {
#ifdef __x86_64__
    const unsigned mode = _mm_getcsr(), next = (mode & ~0x8000u) | (wanted ? 0x8000u : 0);
    if (next != mode) _mm_setcsr(next);
#else
    (void)wanted;
#endif
}

static int64_t work_of(const rf_instruction *in, const int64_t *sizes) {
    const int64_t rows = sizes[in->rows], depth = sizes[in->depth];
    return in->width * (rows * in->cost[0] + depth * in->cost[1] + rows * depth * in->cost[2] / 2);
}

/* The work of an instruction, or of a whole loop. */
static int64_t work_of_item(const rf_instruction *in, const int64_t *sizes) {
    if (in->kernel != RF_LOOP) return work_of(in, sizes);
    int64_t work = 0;
    for (int k = 1; k <= in->body; k++) work += work_of(in + k, sizes);
    return work;
}

static int is_shared(const rf_instruction *in, const int64_t *sizes) {
    const int one_lane = in->kernel == RF_LOOP && sizes[in->rows] == 1;
    const int64_t rounds = one_lane ? sizes[in->depth] * in->body : 1;
    return work_of_item(in, sizes) >= WORK_WORTH_SHARING * rounds;
}

/* An instruction on some rows. Its step-local operands are moved back by `shift` rows. */
typedef struct {
    const runner *runner;
    const rf_instruction *instruction;
    rf_range rows;
    int64_t shift;
} job;

static void execute(const void *work, int worker, int workers) {
    const job *what = work;
    const runner *self = what->runner;
    const rf_instruction *in = what->instruction;
    const rf_range rows = what->rows;
    const int64_t shift = what->shift;
    rf_view views[in->operand_count];
    for (int k = 0; k < in->operand_count; k++) {
        const rf_operand *operand = &in->operands[k];
        const int64_t start = operand->offset - (operand->step_local ? shift * operand->stride : 0);
        views[k] = (rf_view){
            .data = self->buffers[operand->buffer] + start * ITEM_BYTES[operand->dtype],
            .index = operand->index < 0 ? NULL : (const int64_t *)self->buffers[operand->index],
            .stride = operand->stride,
            .width = operand->width,
            .dtype = operand->dtype,
        };
    }
    const rf_task task = {in,     views,   rows.first,    rows.last,   in->width, self->sizes[in->depth],
                          worker, workers, self->scratch, self->failed};
    flush_tiny(in->flags & RF_FLUSH_TINY);
    KERNELS[self->level][in->precision][in->kernel].function(&task);
}

static int64_t own_row(const runner *self, const rf_instruction *in, int64_t packed_row) {
    if (in->segments >= 0) packed_row = ((const int64_t *)self->buffers[in->segments])[packed_row];
    return packed_row * in->row_factor;
}

/* Alone, or with `team`, which then shares each instruction of each step. */
static void run_lane(const runner *self, const rf_instruction *loop, int64_t lane, member *team) {
    const int64_t steps = self->sizes[loop->depth];
    const int64_t *starts = (const int64_t *)self->buffers[loop->operands[0].buffer] + lane * steps;
    for (int64_t turn = 0; turn < steps; turn++) {
        const int64_t step = loop->flags & RF_REVERSE ? steps - 1 - turn : turn;
        if (starts[step] == starts[step + 1]) continue;
        for (const rf_instruction *in = loop + 1; in <= loop + loop->body; in++) {
            const rf_range rows = {own_row(self, in, starts[step]), own_row(self, in, starts[step + 1])};
            const job work = {self, in, rows, rows.first - own_row(self, in, starts[0])};
            if (team)
                share(team, execute, &work);
            else
                execute(&work, 0, 1);
        }
    }
}

/* Each worker owns whole lanes, and so whole sequences, and never waits between steps. */
static void execute_lanes(const void *work, int worker, int workers) {
    const job *what = work;
    for (int64_t lane = worker; lane < what->rows.last; lane += workers)
        run_lane(what->runner, what->instruction, lane, NULL);
}

static void walk(const runner *self, member *team, const rf_plan *plan, int first, int last) {
    int leader_is_ahead = 0;
    for (int at = first; at < last; at += 1 + plan->instructions[at].body) {
        const rf_instruction *in = &plan->instructions[at];
        const job work = {self, in, {0, self->sizes[in->rows]}, 0};
        part_function *function = in->kernel == RF_LOOP ? execute_lanes : execute;
        const int shared = team->threads > 1 && is_shared(in, self->sizes);
        if (leader_is_ahead && (shared || at == plan->commit)) follow_leader(team);
        /* Nothing can fail from here on, so all threads read the same answer. */
        if (at == plan->commit && __atomic_load_n(self->failed, __ATOMIC_RELAXED)) break;
        if (shared && in->kernel == RF_LOOP && work.rows.last == 1)
            run_lane(self, in, 0, team);
        else if (shared)
            share(team, function, &work);
        else if (team->thread == 0)
            function(&work, 0, 1);
        leader_is_ahead = !shared;
    }
    flush_tiny(0);
}

int rf_run(const rf_plan *plan, int first, int last, const int64_t *sizes, char *const *buffers,
           char *scratch, int threads, int level) {
    int failed = 0, any_shared = 0;
    for (int at = first; at < last; at += 1 + plan->instructions[at].body)
        any_shared |= is_shared(&plan->instructions[at], sizes);
    counter done = {0}, claims[threads];
    for (int k = 0; k < threads; k++) atomic_init(&claims[k].value, 0);
#ifdef _OPENMP
    if (threads > 1 && any_shared) {
#pragma omp parallel num_threads(threads)
        {
            member team = {&done, claims, omp_get_thread_num(), omp_get_num_threads(), 0, 0};
            char *own = aligned(scratch + team.thread * rf_scratch_bytes());
            walk(&(runner){sizes, buffers, own, &failed, level}, &team, plan, first, last);
        }
        return failed;
    }
#endif
    member alone = {&done, claims, 0, 1, 0, 0};
    walk(&(runner){sizes, buffers, aligned(scratch), &failed, level}, &alone, plan, first, last);
    return failed;
}
