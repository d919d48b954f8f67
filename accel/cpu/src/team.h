/* How the threads of a team keep in step.
 *
 * A barrier would make everyone wait for a thread that has lost its core to another process, at
 * every instruction. So work goes in rounds of one part per thread, a round ends when its parts are
 * done, and a thread that has waited a while takes any part that nobody has begun. A part's result
 * does not depend on who computes it. */
#include <sched.h>
#include <stdatomic.h>

enum { SPINS_BEFORE_HELPING = 256, SPINS_BEFORE_YIELDING = 2048 };

typedef struct {
    _Alignas(128) atomic_llong value;
} counter;

typedef struct {
    counter *done;   /* parts finished, over all rounds */
    counter *claims; /* for each part, the last round in which it was taken */
    int thread, threads;
    long long round, expected;
} member;

typedef void part_function(const void *work, int part, int parts);

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void attempt(member *self, int part, part_function *function, const void *work) {
    atomic_llong *claim = &self->claims[part].value;
    long long last = atomic_load_explicit(claim, memory_order_relaxed);
    if (last < self->round && atomic_compare_exchange_strong(claim, &last, self->round)) {
        function(work, part, self->threads);
        atomic_fetch_add_explicit(&self->done->value, 1, memory_order_release);
    }
}

static void await(member *self, part_function *function, const void *work) {
    for (long spins = 0; atomic_load_explicit(&self->done->value, memory_order_acquire) < self->expected;
         spins++) {
        if (function && spins == SPINS_BEFORE_HELPING)
            for (int k = 1; k < self->threads; k++)
                attempt(self, (self->thread + k) % self->threads, function, work);
        if (spins < SPINS_BEFORE_YIELDING)
            relax();
        else
            sched_yield();
    }
}

/* Every thread calls this with the same work. It returns once all parts are done. */
static void share(member *self, part_function *function, const void *work) {
    self->round++, self->expected += self->threads;
    attempt(self, self->thread, function, work);
    await(self, function, work);
}

/* Returns once thread 0 has come this far. */
static void follow_leader(member *self) {
    self->expected++;
    if (self->thread == 0) atomic_fetch_add_explicit(&self->done->value, 1, memory_order_release);
    await(self, NULL, NULL);
}
