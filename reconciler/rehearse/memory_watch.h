/*
 * The sandbox's limit on memory. An ordinary user has no cgroup to set one in, and a resource limit
 * is for one process. So the sandbox's first process adds up what all the others and their files
 * take, ten times a second, and exits if that is too much, which ends the sandbox.
 */
#pragma once

#include "base/error.h"

enum {
    MEMORY_WATCH_GIB = 2,
    MEMORY_WATCH_STATUS = 70, /* the exit status then */
};

/* Only in the sandbox. Returns in a child, which the caller's process watches and exits with. */
MUST_CHECK int memory_watch_start(struct error *err);
