/* Runs every primitive of every instruction set that this CPU has against scalar loops, then the
 * team and the flush mode. It needs no Python, so it also runs cross-compiled: see run.sh. */
#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "machine.h"
#include "team.h"

enum { ENTRIES = sizeof(fnn_ops) / sizeof(void *), MAX_ARRAYS = 4096, MAX_REPORTS = 20 };

const fnn_ops *ops, *singles;
static char called[ENTRIES], context[64];
static long comparisons, failures;
static void *arrays[MAX_ARRAYS];
static int n_arrays;
static uint64_t state = 1;

void record_call(size_t offset) { called[offset / sizeof(void *)] = 1; }

void expect(double got, double wanted, double tolerance, const char *file, int line) {
    comparisons++;
    if (got == wanted || fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted))) return;
    if (failures++ < MAX_REPORTS)
        printf("%s:%d (%s): got %.17g, wanted %.17g\n", file, line, context, got, wanted);
}

void *zeroed(size_t bytes) {
    if (n_arrays == MAX_ARRAYS || !(arrays[n_arrays] = calloc(bytes, 1))) abort();
    return arrays[n_arrays++];
}

uint64_t random_word(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

real *between(fnn_size n, double low, double high) {
    real *x = ZEROS(real, n);
    FOR(i, n) x[i] = (real)(low + (high - low) * 0x1p-64 * (double)random_word());
    return x;
}

real *copy(fnn_size n, const real *x) { return memcpy(ZEROS(real, n), x, (size_t)n * sizeof *x); }

int32_t *indices(fnn_size n, fnn_size limit) {
    int32_t *index = ZEROS(int32_t, n);
    FOR(i, n) index[i] = (int32_t)below(limit);
    return index;
}

static void check_table(const fnn_isa *isa) {
    static const fnn_size ms[] = {1, 2, 3, 7, 9, 17, 67}, ns[] = {1, 2, 3, 5, 15, 16, 33, 131, 331};
    ops = sizeof(real) == 4 ? isa->f32 : isa->f64, singles = isa->f32;
    memset(called, 0, sizeof called);
    for (size_t i = 0; i < sizeof ms / sizeof *ms; i++)
        for (size_t j = 0; j < sizeof ns / sizeof *ns; j++) {
            snprintf(context, sizeof context, "%s, m = %td, n = %td", isa->name, ms[i], ns[j]);
            check_algebra(ms[i], ns[j]);
            check_lookup(ms[i], ns[j]);
            check_learning(ms[i], ns[j]);
            check_matching(ms[i], ns[j]);
            check_binary(ms[i], ns[j]);
            while (n_arrays) free(arrays[--n_arrays]);
        }
    for (size_t entry = offsetof(fnn_ops, product) / sizeof(void *); entry < ENTRIES; entry++) {
        snprintf(context, sizeof context, "no check calls entry %zu of fnn_ops", entry);
        EQUAL(called[entry], 1);
    }
}

static int flushes(void) {
    volatile real least = sizeof(real) == 4 ? FLT_MIN : DBL_MIN, half = least / 2;
    return half == 0;
}

static void check_flush_mode(void) {
    strcpy(context, "flush mode");
    EQUAL(flushes(), 0);
    const uint64_t mode = fnn_flush_denormals();
    EQUAL(flushes(), 1);
    fnn_set_fp_mode(mode);
    EQUAL(flushes(), 0);
}

enum { MEMBERS = 3, MAX_TASKS = 101 };

typedef struct {
    int runs[MAX_TASKS], flushed[MAX_TASKS], needs_help;
    atomic_int helped;
} tally;

typedef struct {
    pthread_t thread;
    fnn_team *team;
    int member, flushes_afterwards;
} helper;

static void count_task(void *job, ptrdiff_t task, int member) {
    tally *seen = job;
    seen->runs[task]++, seen->flushed[task] = flushes();
    if (member) atomic_store(&seen->helped, 1);
    /* Holding the leader back makes another member take a task, however few cores there are. */
    const time_t deadline = time(NULL) + 10;
    while (seen->needs_help && !atomic_load(&seen->helped))
        if (time(NULL) < deadline) sched_yield();
        else seen->needs_help = 0;
}

static void *serve(void *argument) {
    helper *self = argument;
    fnn_team_serve(self->team, self->member);
    self->flushes_afterwards = flushes();
    return NULL;
}

static void run_loop(fnn_team *team, fnn_size count, int flush, int needs_help) {
    tally seen = {.needs_help = needs_help};
    const uint64_t mode = flush ? fnn_flush_denormals() : fnn_fp_mode();
    fnn_team_run(team, count_task, &seen, count);
    fnn_set_fp_mode(mode);
    FOR(i, MAX_TASKS) EQUAL(seen.runs[i], i < count);
    FOR(i, count) EQUAL(seen.flushed[i], flush);
    if (needs_help) EQUAL(atomic_load(&seen.helped), 1);
}

static void check_team(void) {
    strcpy(context, "team");
    fnn_team *team = fnn_team_new(MEMBERS);
    helper helpers[MEMBERS - 1];
    if (!team) abort();
    run_loop(team, MAX_TASKS, 0, 0); /* members that have not come hold up nobody */
    FOR(i, MEMBERS - 1) {
        helpers[i] = (helper){.team = team, .member = (int)i + 1};
        if (pthread_create(&helpers[i].thread, NULL, serve, &helpers[i])) abort();
    }
    FOR(i, 1000) run_loop(team, below(MAX_TASKS + 1), (int)below(2), 0);
    FOR(i, 4) {
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL); /* lets the members fall asleep */
        run_loop(team, MAX_TASKS, i % 2, 1);
    }
    fnn_team_dismiss(team);
    FOR(i, MEMBERS - 1) {
        pthread_join(helpers[i].thread, NULL);
        EQUAL(helpers[i].flushes_afterwards, 0);
    }
    fnn_team_free(team);
}

int main(void) {
    printf("float%zu\n", 8 * sizeof(real));
    for (const fnn_isa *isa = fnn_isas; isa->name; isa++) {
        printf("  %s%s\n", isa->name, isa->supported() ? "" : ": skipped, this CPU lacks it");
        if (isa->supported()) check_table(isa);
    }
    check_flush_mode();
    check_team();
    printf("  %ld comparisons, %ld failed\n", comparisons, failures);
    return failures != 0;
}
