/* Slurm's time limits, such as "2-00:00:00". Pure. */
#pragma once

#include "base/text.h"

#define TIMELIMIT_UNLIMITED INT64_MAX

/* Reads any of Slurm's forms. Slurm itself then rounds a partition's limit up to a minute. */
MUST_CHECK bool timelimit_parse(const char *text, int64_t *seconds);
/* The limit that Slurm keeps for a partition: rounded up to a minute, still in seconds. */
int64_t timelimit_round_up(int64_t seconds);
/* As squeue prints it: "30:00", "1:00:00", "2-09:12:40", "UNLIMITED". */
char *timelimit_format(struct arena *arena, int64_t seconds);
/* Compares in whole minutes, as Slurm does. False if either is NULL or is not a time. */
bool timelimit_exceeds(const char *text, const char *limit);
