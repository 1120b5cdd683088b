/*
 * A child command that can tell whether sconverge is alive. It reads a newline each second, and
 * reads end-of-file as soon as sconverge exits or is killed.
 */
#pragma once

#include "base/process.h"

struct heartbeat_process {
    pid_t command, pulse; /* 0: not running */
    int output;
};

/*
 * Starts it, and waits until it prints the line `ready`: result->out has its output so far. If it
 * ends or times out instead, this is false and result->err has that. Its `input` is not used.
 */
MUST_CHECK bool heartbeat_process_start(struct arena *arena, const struct command *command,
                                        const char *ready, struct heartbeat_process *out,
                                        struct command_result *result);
bool heartbeat_process_runs(struct heartbeat_process *heartbeat);
/* Closes the command's input and waits briefly for it to exit. Safe on a zeroed struct. */
void heartbeat_process_end(struct heartbeat_process *heartbeat);
