/*
 * A function run in a forked process, under a deadline. The process has none of our descriptors
 * but the standard three, and is asked to stop if we die. Its end raises SIGCHLD.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* A zeroed worker is not running. */
struct worker {
    pid_t pid;
    int answer_fd;
    int64_t started_ms, deadline_ms;
    int64_t grace_ms; /* between the request to stop and SIGKILL */
    bool stopping, killed;

    /* Only a reusable worker has these. */
    unsigned uses; /* how often it has been given work */
    int channel_fd;
    size_t argument_size;
    bool idle; /* it has answered, and waits for more */
};

/* In a worker: the file of its answer. */
enum {
    WORKER_ANSWER_FD = 3
};

/* In a worker: it has been asked to stop, and should do so at the next safe point. */
extern volatile sig_atomic_t worker_must_stop;

/* Returns the worker's answer. */
typedef const char *work(struct arena *arena, void *argument);

MUST_CHECK int worker_start(struct worker *worker, work *function, void *argument,
                            int64_t timeout_ms, struct error *err);
/* The same, with the answer in a nameless file of this folder. With NULL it is in memory. */
MUST_CHECK int worker_start_in(struct worker *worker, const char *folder, work *function,
                               void *argument, int64_t timeout_ms, struct error *err);
/*
 * A worker that stays after its answer, with its connection to the database, for worker_reuse. It
 * is stopped if that does not come within moments.
 */
MUST_CHECK int worker_start_reusable(struct worker *worker, work *function, void *argument,
                                     size_t argument_size, int64_t timeout_ms, struct error *err);
bool worker_is_reusable(const struct worker *worker);
/* Runs its function again. The argument is copied, and may point only to what it had at its start.
 */
void worker_reuse(struct worker *worker, const void *argument, int64_t timeout_ms);
/* Sends it SIGTERM. It is killed if it has not ended after grace_ms. */
void worker_stop(struct worker *worker);
/* Kills and reaps it at once. It need not be running. */
void worker_cancel(struct worker *worker);

struct worker_end {
    const char *failure; /* "crashed (Segmentation fault)", "did not end within 15m"; or NULL */
    int answer_fd;       /* the answer, rewound, for the caller to close; -1 after a failure */
    size_t answer_len;
    int64_t took_ms;
};

/*
 * True once it has ended, which leaves it all zeroes, or a reusable one has answered. Until then it
 * enforces the deadline, and lowers *wake_ms to the time (by clock_monotonic_ms) when it must be
 * called again.
 */
bool worker_poll(struct worker *worker, struct arena *arena, int64_t *wake_ms,
                 struct worker_end *end);
/* When worker_poll must next be called for this worker. */
int64_t worker_wake_ms(const struct worker *worker);
/* Sets *wake_ms to that time, if it is earlier. */
void wake_by(int64_t *wake_ms, int64_t time_ms);
/* Reads the answer and closes its file. NULL after a failure. */
const char *worker_answer(struct arena *arena, struct worker_end *end);
