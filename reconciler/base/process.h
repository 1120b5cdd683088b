/*
 * Running other programs. A child gets an argument vector and never a shell, default signals, no
 * descriptor of ours, and a process group of its own, which is killed at its deadline.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* A child that has answered one command, and waits for the input of the next. */
struct kept_child {
    pid_t pid; /* 0: there is none */
    int stdio[3];
};

/* Kills it, but not its children. Safe on a zeroed struct. */
void kept_child_end(struct kept_child *kept);

struct command {
    const char *const *argv; /* argv[0] is looked up on our PATH */
    const char *const *env;  /* NAME=value, on top of LC_ALL=C and our PATH; may be NULL */
    bool inherit_env;        /* pass on the rest of our environment too, as git and ssh need */
    const char *input;       /* its standard input; NULL is empty */
    int64_t timeout_ms;
    /* In place of `input`: makes it as the command starts, on an arena that ends with it. */
    const char *(*make_input)(struct arena *arena, const void *argument);
    const void *input_argument;
    /* Descriptors that it gets as 3, 4 and so on. Each must be above all of those numbers. */
    const int *extra_fds;
    int extra_fd_count;
    /* If a child is still running here, it is given the input, and argv is not started. */
    struct kept_child *kept;
    /* If set, its input stays open. Once it prints this, it has status 0, and is put in `kept`. */
    const char *keep_after;
};

struct command_result {
    int status;     /* 128 + N after signal N; 127 if it could not start, with the cause in `err` */
    bool timed_out; /* or its output passed the cap; either way it was killed */
    const char *out, *err;
};

struct command_result command_run(struct arena *arena, const struct command *command);
/* Runs them all, at most `width` at once. The results are in the commands' order. */
struct command_result *command_run_all(struct arena *arena, const struct command *commands,
                                       size_t count, size_t width);
/* Why it failed, for a message: the end of its output, else its exit status. */
const char *command_failure(struct arena *arena, const struct command_result *result);

/* Starts a command on these three descriptors, for the caller to reap. Returns 0 or an errno. */
int command_spawn(struct arena *arena, const struct command *command, const int *stdio, pid_t *pid);

/* Replaces this process with the program. Returns only if that fails. */
MUST_CHECK int process_replace(const char *const *argv, struct error *err);
/* The name of the user that we run as. */
const char *process_user(struct arena *arena);
/* "user@host", as history and locks name us. */
const char *process_actor(struct arena *arena);
