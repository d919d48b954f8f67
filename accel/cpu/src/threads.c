/* How many threads a run may have. */
#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "task.h"

int rf_has_openmp(void) {
#ifdef _OPENMP
    return 1;
#else
    return 0;
#endif
}

/* libgomp's threads do not survive a fork, and a team that waits for them hangs. */
static int forked;
static void note_fork(void) { forked = 1; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

int rf_thread_count(int wanted) {
#ifdef _OPENMP
    if (!forked) return rf_min(wanted ? wanted : omp_get_max_threads(), RF_MOST_THREADS);
#endif
    (void)wanted;
    return 1;
}

static void *wait_at(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* libgomp ends the process if it is denied a thread, so we ask first. It keeps the last team of each
 * calling thread. We ask for one to spare, since a thread counts for a moment after it is joined. */
int rf_threads_granted(int wanted) {
    static _Thread_local int last_wanted = 1, kept = 1;
    if (wanted == last_wanted) return kept;
    pthread_t trials[RF_MOST_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    const int lacking = wanted - kept;
    int started = 0;
    pthread_mutex_lock(&gate);
    while (lacking > 0 && started <= lacking && !pthread_create(&trials[started], NULL, wait_at, &gate)) started++;
    pthread_mutex_unlock(&gate);
    for (int k = 0; k < started; k++) pthread_join(trials[k], NULL);
    last_wanted = wanted;
    /* Near a limit, half of the room is left for the program's other needs. */
    return kept = started > lacking ? wanted : kept + started / 2;
}
