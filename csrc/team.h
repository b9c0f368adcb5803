/* A parallel loop that is cheap enough to run several times inside one mini-batch.
 *
 * The team starts no thread. Its leader calls fnn_team_run; other threads lend themselves through
 * fnn_team_serve. Tasks are claimed, not assigned, so a member that is late or has lost its core
 * holds up nobody. Each member starts on the same share every time, which keeps its data in its cache.
 */
#ifndef FNN_TEAM_H
#define FNN_TEAM_H

#include <stddef.h>

typedef struct fnn_team fnn_team;
typedef void (*fnn_task)(void *job, ptrdiff_t task, int member);

fnn_team *fnn_team_new(int members); /* NULL when out of memory */
void fnn_team_free(fnn_team *team);

/* Runs tasks 0 to count - 1 (below 2^32) in the caller's floating-point mode, and waits for them. */
void fnn_team_run(fnn_team *team, fnn_task task, void *job, ptrdiff_t count);

/* Works as `member` (1 and up; the leader is 0) until the team is dismissed. */
void fnn_team_serve(fnn_team *team, int member);
void fnn_team_dismiss(fnn_team *team);

#endif
