#include "team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

/* A waiting member spins, then offers its core to other threads, then sleeps. */
enum { SPINS = 1000, YIELDS = 1000, CACHE_LINES = 128 };

/* A member's unclaimed tasks: the first in the low half, one past the last in the high half. */
typedef struct {
    _Alignas(CACHE_LINES) _Atomic uint64_t range;
} share;

struct fnn_team {
    int members;
    atomic_int dismissed, sleepers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    /* Read only while holding a task, so the leader cannot be rewriting them. */
    _Alignas(CACHE_LINES) fnn_task task;
    void *job;
    uint64_t fp_mode;
    _Atomic ptrdiff_t done;
    share shares[];
};

static int is_empty(uint64_t range) { return (uint32_t)range >= range >> 32; }

static void pause_briefly(int waited) {
    if (waited >= SPINS) sched_yield();
#ifdef __x86_64__
    _mm_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* The owner takes from the front, and the others from the back. Returns -1 when none is left. */
static ptrdiff_t claim(share *from, int owner) {
    uint64_t range = atomic_load(&from->range);
    while (!is_empty(range))
        if (atomic_compare_exchange_weak(&from->range, &range,
                                         owner ? range + 1 : range - ((uint64_t)1 << 32)))
            return (ptrdiff_t)(owner ? (uint32_t)range : (range >> 32) - 1);
    return -1;
}

static void work(fnn_team *team, int member) {
    ptrdiff_t finished = 0, task;
    for (int i = 0; i < team->members; i++)
        while ((task = claim(&team->shares[(member + i) % team->members], i == 0)) >= 0) {
            if (member != 0 && finished == 0) fnn_set_fp_mode(team->fp_mode);
            team->task(team->job, task, member);
            finished++;
        }
    if (finished) atomic_fetch_add(&team->done, finished);
}

static void wake_sleepers(fnn_team *team) {
    if (atomic_load(&team->sleepers) == 0) return;
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->wake);
    pthread_mutex_unlock(&team->lock);
}

void fnn_team_run(fnn_team *team, fnn_task task, void *job, ptrdiff_t count) {
    const int members = team->members;
    team->task = task, team->job = job, team->fp_mode = fnn_fp_mode();
    atomic_store_explicit(&team->done, 0, memory_order_relaxed);
    for (int i = 0; i < members; i++) {
        uint64_t first = (uint64_t)(count * i + members - 1) / members;
        uint64_t end = (uint64_t)(count * (i + 1) + members - 1) / members;
        atomic_store(&team->shares[i].range, first | end << 32);
    }
    wake_sleepers(team);
    work(team, 0);
    for (int waited = 0; atomic_load(&team->done) != count; waited += waited < SPINS)
        pause_briefly(waited);
}

static int is_idle(fnn_team *team, int member) {
    return is_empty(atomic_load(&team->shares[member].range)) && !atomic_load(&team->dismissed);
}

void fnn_team_serve(fnn_team *team, int member) {
    const uint64_t own_mode = fnn_fp_mode();
    while (!atomic_load(&team->dismissed)) {
        work(team, member);
        int waited = 0;
        while (waited < SPINS + YIELDS && is_idle(team, member)) pause_briefly(waited++);
        if (waited < SPINS + YIELDS) continue;
        pthread_mutex_lock(&team->lock);
        atomic_fetch_add(&team->sleepers, 1);
        while (is_idle(team, member)) pthread_cond_wait(&team->wake, &team->lock);
        atomic_fetch_sub(&team->sleepers, 1);
        pthread_mutex_unlock(&team->lock);
    }
    fnn_set_fp_mode(own_mode);
}

void fnn_team_dismiss(fnn_team *team) {
    atomic_store(&team->dismissed, 1);
    wake_sleepers(team);
}

fnn_team *fnn_team_new(int members) {
    size_t size = sizeof(fnn_team) + (size_t)members * sizeof(share);
    fnn_team *team = aligned_alloc(CACHE_LINES, size);
    if (team == NULL) return NULL;
    memset(team, 0, size);
    team->members = members;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->wake, NULL);
    return team;
}

void fnn_team_free(fnn_team *team) {
    if (team == NULL) return;
    pthread_mutex_destroy(&team->lock);
    pthread_cond_destroy(&team->wake);
    free(team);
}
