/* Executes a plan, in one call and one OpenMP team. */
#include <stddef.h>
#include <string.h>
#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "task.h"
#include "team.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* How many levels there are, from the baseline up. Tests save time by building fewer. */
#if !defined(RF_LEVELS) && defined(__x86_64__)
#define RF_LEVELS 3
#elif !defined(RF_LEVELS)
#define RF_LEVELS 1
#endif

extern const rf_kernel rf_baseline_f32[], rf_baseline_f64[];
extern const rf_kernel rf_avx2_f32[], rf_avx2_f64[], rf_avx512_f32[], rf_avx512_f64[];

/* By level, then by precision. */
static const rf_kernel *const KERNELS[][2] = {
    {rf_baseline_f32, rf_baseline_f64},
#if RF_LEVELS > 1
    {rf_avx2_f32, rf_avx2_f64},
#endif
#if RF_LEVELS > 2
    {rf_avx512_f32, rf_avx512_f64},
#endif
};

/* Below this much work, counted in simple operations on one element, meeting up costs more than a
 * second thread saves. */
enum { WORK_WORTH_SHARING = 16384 };

/* Reading the clock after this much costs next to nothing. Any instruction counts for the least. */
enum { WORK_BETWEEN_CHECKS = 1 << 18, LEAST_WORK = 256 };

int rf_best_level(void) {
#if RF_LEVELS > 2
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return RF_AVX512;
#endif
#if RF_LEVELS > 1
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return RF_AVX2;
#endif
    return RF_BASELINE;
}

const char *rf_kernel_name(int number) { return rf_baseline_f32[number].name; }

int rf_is_sanitized(void) { return RF_FENCE_BYTES > 0; }

int64_t rf_scratch_bytes(void) { return RF_SCRATCH_BYTES + RF_ALIGNMENT + RF_FENCE_BYTES; }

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

/* A double, since a product of four sizes could overflow. */
static double work_of(const rf_instruction *in, double rows, const int64_t *sizes) {
    const double depth = sizes[in->depth];
    return in->width * (rows * in->cost[0] + depth * in->cost[1] + rows * depth * in->cost[2] / 2);
}

static double work_of_scan(const rf_instruction *scan, const int64_t *sizes) {
    double work = 0;
    for (int k = 1; k <= scan->body; k++) work += work_of(scan + k, sizes[scan[k].rows], sizes);
    return work;
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double now(const rf_launch *launch) { return launch->timings ? seconds() : 0; }

static int has_failed(const rf_launch *launch) { return __atomic_load_n(&launch->status, __ATOMIC_RELAXED); }

/* Python sees Ctrl-C only while it runs. For the calling thread, before or within `in`. */
static void check_for_interrupt(rf_launch *launch, const rf_instruction *in) {
    if (in->flags & RF_MUST_FINISH || has_failed(launch) == RF_INTERRUPTED) return;
    const double time = seconds();
    if (launch->asked_at == 0) launch->asked_at = time;
    if (time - launch->asked_at < 0.1) return;
    launch->asked_at = time;
    flush_tiny(0);
    if (launch->is_interrupted()) __atomic_store_n(&launch->status, RF_INTERRUPTED, __ATOMIC_RELAXED);
}

static void before_work(rf_launch *launch, const rf_instruction *in, double work) {
    static _Thread_local double unchecked;
    if ((unchecked += work + LEAST_WORK) < WORK_BETWEEN_CHECKS) return;
    unchecked = 0;
    check_for_interrupt(launch, in);
}

static void note_time(const rf_launch *launch, const rf_instruction *in, double began, int64_t rows) {
    if (!launch->timings) return;
    rf_timing *timing = &launch->timings[in - launch->instructions];
    timing->seconds += now(launch) - began, timing->rows += rows;
}

static char *start_of(const rf_launch *launch, const rf_operand *operand) {
    return launch->buffers[operand->buffer] + operand->offset * rf_item_bytes(operand->dtype);
}

/* An instruction on some rows. Its step-local operands are moved back by `shift` rows. */
typedef struct {
    rf_launch *launch;
    const rf_instruction *instruction;
    rf_range rows;
    int64_t shift;
} job;

static void execute(const void *work, int worker, int workers, int thread) {
    const job *what = work;
    rf_launch *launch = what->launch;
    const rf_instruction *in = what->instruction;
    rf_view views[in->operand_count];
    for (int k = 0; k < in->operand_count; k++) {
        const rf_operand *operand = &in->operands[k];
        const int64_t back = operand->step_local ? what->shift * operand->stride : 0;
        views[k] = (rf_view){
            .data = start_of(launch, operand) - back * rf_item_bytes(operand->dtype),
            .index = operand->index < 0 ? NULL : (const int64_t *)launch->buffers[operand->index],
            .stride = operand->stride,
            .width = operand->width,
            .dtype = operand->dtype,
        };
    }
    char *scratch = rf_aligned(launch->scratch + thread * rf_scratch_bytes());
    rf_close_off(scratch + RF_SCRATCH_BYTES, RF_FENCE_BYTES);
    const rf_task task = {in,     views,   what->rows.first, what->rows.last, in->width, launch->sizes[in->depth],
                          worker, workers, scratch,          launch};
    flush_tiny(in->flags & RF_FLUSH_TINY);
    KERNELS[launch->level][in->precision][in->kernel].function(&task);
}

/* On the leader, with the team's help if that pays. */
static void carry_out(const job *work, team *all) {
    const int64_t rows = work->rows.last - work->rows.first;
    if (all && work_of(work->instruction, rows, work->launch->sizes) >= WORK_WORTH_SHARING)
        share(all, execute, NULL, work);
    else
        execute(work, 0, 1, 0);
}

static int64_t own_row(const rf_launch *launch, const rf_instruction *in, int64_t packed_row) {
    if (in->segments >= 0) packed_row = ((const int64_t *)launch->buffers[in->segments])[packed_row];
    return packed_row * in->row_factor;
}

/* Alone, or with a team, which then shares the instructions of each step. */
static void run_lane(rf_launch *launch, const rf_instruction *scan, int64_t lane, int thread, team *all) {
    const int64_t steps = launch->sizes[scan->depth];
    const int64_t *starts = (const int64_t *)launch->buffers[scan->operands[0].buffer] + lane * steps;
    const double step_work = work_of_scan(scan, launch->sizes) / (steps ? steps : 1);
    for (int64_t turn = 0; turn < steps; turn++) {
        const int64_t step = scan->flags & RF_REVERSE ? steps - 1 - turn : turn;
        if (starts[step] == starts[step + 1]) continue;
        if (thread == 0) before_work(launch, scan, step_work);
        if (has_failed(launch)) return;
        for (const rf_instruction *in = scan + 1; in <= scan + scan->body; in++) {
            const rf_range rows = {own_row(launch, in, starts[step]), own_row(launch, in, starts[step + 1])};
            const job work = {launch, in, rows, rows.first - own_row(launch, in, starts[0])};
            const double began = now(launch);
            if (all)
                carry_out(&work, all);
            else
                execute(&work, 0, 1, thread);
            if (lane == 0) note_time(launch, in, began, launch->sizes[in->rows] * (step == 0));
        }
    }
}

/* The lanes of the scans in a row that are independent of each other. */
static int64_t lanes_together(const rf_instruction *scan, const int64_t *sizes) {
    const int has_next = scan->flags & RF_WITH_NEXT;
    return sizes[scan->rows] + (has_next ? lanes_together(scan + 1 + scan->body, sizes) : 0);
}

/* Each worker owns whole lanes, and so whole sequences, and never waits between steps. */
static void execute_lanes(const void *work, int worker, int workers, int thread) {
    const job *what = work;
    const int64_t *sizes = what->launch->sizes;
    for (int64_t number = worker; number < what->rows.last; number += workers) {
        const rf_instruction *scan = what->instruction;
        int64_t lane = number;
        for (; lane >= sizes[scan->rows]; scan += 1 + scan->body) lane -= sizes[scan->rows];
        run_lane(what->launch, scan, lane, thread, NULL);
    }
}

/* Another thread's lane may be far longer than the leader's. */
static void await_lanes(const void *work) {
    const job *what = work;
    check_for_interrupt(what->launch, what->instruction);
}

/* Runs a scan and those that go with it, and returns the last of them. */
static const rf_instruction *run_scans(rf_launch *launch, const rf_instruction *scan, team *all) {
    const job work = {launch, scan, {0, lanes_together(scan, launch->sizes)}, 0};
    const int has_own_lanes = launch->sizes[scan->rows] > 1;
    const int is_side_by_side = all && (has_own_lanes || 2 * work.rows.last > all->parts) &&
                                work_of_scan(scan, launch->sizes) >= WORK_WORTH_SHARING;
    if (is_side_by_side) share(all, execute_lanes, await_lanes, &work);
    for (;; scan += 1 + scan->body) {
        for (int64_t lane = 0; !is_side_by_side && lane < launch->sizes[scan->rows]; lane++)
            run_lane(launch, scan, lane, 0, all);
        if (!(scan->flags & RF_WITH_NEXT)) return scan;
    }
}

/* The rows to compute. Where only the first are in use, the others' integers become -1. */
static int64_t rows_in_use(const rf_launch *launch, const rf_instruction *in) {
    const int64_t rows = launch->sizes[in->rows];
    if (!in->used) return rows;
    const int64_t wanted = *(const int64_t *)start_of(launch, in->used) * in->row_factor;
    const int64_t used = wanted < 0 ? 0 : rf_min(wanted, rows);
    const rf_operand *out = in->operands;
    const int64_t size = rf_item_bytes(out->dtype);
    for (int64_t row = used; row < rows && (out->dtype == RF_INT32 || out->dtype == RF_INT64); row++)
        memset(start_of(launch, out) + row * out->stride * size, 0xff, out->width * size);
    return used;
}

static void walk(rf_launch *launch, const rf_instruction *first, const rf_instruction *end, team *all);

/* What one turn of a loop saves for its gradient. The slots follow. */
typedef struct frame {
    struct frame *previous;
} frame;

static void repeat(rf_launch *launch, const rf_instruction *loop, team *all) {
    frame **last = (frame **)start_of(launch, &loop->operands[0]);
    if (loop->flags & RF_REVERSE) {
        for (frame *turn = *last; turn && !launch->status; turn = turn->previous) {
            rf_lay_out(&loop->saved, launch, (char *)(turn + 1));
            walk(launch, loop + 1, loop + 1 + loop->body, all);
        }
        return;
    }
    const int64_t bytes = sizeof(frame) + rf_lay_out(&loop->saved, launch, NULL);
    for (*last = NULL; !launch->status && *start_of(launch, &loop->operands[1]);) {
        if (loop->flags & RF_SAVES_TURNS) {
            frame *turn = rf_allocate(launch, bytes);
            if (!turn) return;
            turn->previous = *last, *last = turn;
            rf_lay_out(&loop->saved, launch, (char *)(turn + 1));
        }
        walk(launch, loop + 1, loop + 1 + loop->body, all);
        before_work(launch, loop, 0);
    }
}

static void walk(rf_launch *launch, const rf_instruction *first, const rf_instruction *end, team *all) {
    for (const rf_instruction *in = first; in < end && !launch->status; in += 1 + in->body) {
        if (in->kernel == RF_SCAN) {
            in = run_scans(launch, in, all);
        } else if (in->kernel == RF_REPEAT) {
            repeat(launch, in, all);
        } else {
            const double began = now(launch);
            const job work = {launch, in, {0, rows_in_use(launch, in)}, 0};
            before_work(launch, in, work_of(in, work.rows.last, launch->sizes));
            if (launch->status == RF_INTERRUPTED) return;
            carry_out(&work, all);
            note_time(launch, in, began, work.rows.last);
        }
    }
}

static int needs_team(const rf_instruction *first, const rf_instruction *end, const int64_t *sizes) {
    for (const rf_instruction *in = first; in < end; in++) {
        const double work = in->kernel == RF_SCAN ? work_of_scan(in, sizes) : work_of(in, sizes[in->rows], sizes);
        if (work >= WORK_WORTH_SHARING) return 1;
    }
    return 0;
}

int rf_run(rf_launch *launch, int first, int last) {
    const rf_instruction *start = launch->instructions + first, *end = launch->instructions + last;
    if (launch->threads == 1 || !needs_team(start, end, launch->sizes)) {
        walk(launch, start, end, NULL);
        flush_tiny(0);
        return launch->status;
    }
#ifdef _OPENMP
    counter claims[launch->threads];
    for (int k = 0; k < launch->threads; k++) atomic_init(&claims[k].value, 0);
    team all = {.parts = launch->threads, .claims = claims};
    /* With fewer threads than parts, the results are the same. */
#pragma omp parallel num_threads(rf_threads_granted(launch->threads))
    {
        if (omp_get_thread_num() == 0) {
            walk(launch, start, end, &all);
            dismiss(&all);
        } else {
            follow(&all, omp_get_thread_num());
        }
        flush_tiny(0);
    }
#endif
    return launch->status;
}
