/* How the threads of a team keep in step.
 *
 * The leader alone walks the plan, and posts each instruction that is worth sharing as a round of
 * one part per thread. A barrier would make everyone wait for a thread that has lost its core to
 * another process. So a round ends when its parts are done, and a thread that has waited a while
 * takes any part that nobody has begun. A part's result does not depend on who computes it. */
#include <sched.h>
#include <stdatomic.h>

enum { SPINS_BEFORE_HELPING = 256, SPINS_BEFORE_YIELDING = 2048, DISMISSED = -1 };

typedef struct {
    _Alignas(128) atomic_llong value;
} counter;

typedef void part_function(const void *work, int part, int parts, int thread);

typedef struct {
    _Alignas(128) atomic_llong round;
    part_function *function; /* these two may be read only by one who has claimed a part */
    const void *work;
    int parts;
    counter *claims; /* for each part, the last round in which it was taken */
    counter done;    /* parts finished, over all rounds */
} team;

static inline void wait_a_little(long spins) {
    if (spins >= SPINS_BEFORE_YIELDING) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void attempt(team *all, long long round, int part, int thread) {
    atomic_llong *claim = &all->claims[part].value;
    long long last = atomic_load_explicit(claim, memory_order_relaxed);
    if (last < round && atomic_compare_exchange_strong(claim, &last, round)) {
        all->function(all->work, part, all->parts, thread);
        atomic_fetch_add_explicit(&all->done.value, 1, memory_order_release);
    }
}

static void help_others(team *all, long long round, int thread) {
    for (int k = 1; k < all->parts; k++) attempt(all, round, (thread + k) % all->parts, thread);
}

/* For the leader. It returns once all parts are done, and calls `meanwhile` during a long wait. */
static void share(team *all, part_function *function, void (*meanwhile)(const void *work), const void *work) {
    const long long round = atomic_load_explicit(&all->round, memory_order_relaxed) + 1;
    all->function = function, all->work = work;
    atomic_store_explicit(&all->round, round, memory_order_release);
    attempt(all, round, 0, 0);
    for (long spins = 0; atomic_load_explicit(&all->done.value, memory_order_acquire) < round * all->parts;
         spins++) {
        if (spins == SPINS_BEFORE_HELPING) help_others(all, round, 0);
        if (meanwhile && spins >= SPINS_BEFORE_YIELDING) meanwhile(work);
        wait_a_little(spins);
    }
}

static inline void dismiss(team *all) { atomic_store_explicit(&all->round, DISMISSED, memory_order_release); }

/* For every other thread, until it is dismissed. */
static inline void follow(team *all, int thread) {
    long long seen = 0;
    for (long spins = 0; seen != DISMISSED; spins++) {
        const long long round = atomic_load_explicit(&all->round, memory_order_acquire);
        if (round != seen) {
            seen = round, spins = 0;
            attempt(all, round, thread, thread);
        }
        if (spins == SPINS_BEFORE_HELPING) help_others(all, round, thread);
        wait_a_little(spins);
    }
}
