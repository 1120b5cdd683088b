/* Slurm's reservations: their settings as scontrol takes and prints them, and when they recur. */
#pragma once

#include "slurm/conf.h"

/* Rollouts make reservations whose names start with this. No spec may use such a name. */
#define OWN_RESERVATION_PREFIX "sconverge"

/* In the order of reservation_flag_names. */
enum reservation_flag {
    RESERVE_MAINT = 1 << 0,
    RESERVE_OVERLAP = 1 << 1,
    RESERVE_IGNORE_JOBS = 1 << 2,
    RESERVE_FLEX = 1 << 3,
    RESERVE_MAGNETIC = 1 << 4,
    RESERVE_HOURLY = 1 << 5,
    RESERVE_DAILY = 1 << 6,
    RESERVE_WEEKDAY = 1 << 7,
    RESERVE_WEEKEND = 1 << 8,
    RESERVE_WEEKLY = 1 << 9,
    RESERVE_ANY_NODES = 1 << 10,
    RESERVE_STATIC = 1 << 11,
    RESERVE_REPLACE = 1 << 12,
    RESERVE_REPLACE_DOWN = 1 << 13,
    RESERVE_NO_HOLD_JOBS = 1 << 14,

    RESERVE_RECURRING =
        RESERVE_HOURLY | RESERVE_DAILY | RESERVE_WEEKDAY | RESERVE_WEEKEND | RESERVE_WEEKLY,
};

/* In lower case; ends with NULL. */
extern const char *const reservation_flag_names[];

struct reservation {
    const char *name;
    const char *partition, *features; /* each may be NULL */
    struct strings nodes;             /* sorted */
    bool all_nodes;                   /* Nodes=ALL. A spec's `nodes` may then be incomplete */
    int64_t node_count;               /* if Slurm chooses the nodes; else 0 */
    /* Each is sorted. A name with "-" before it is shut out, and all others are let in. */
    struct strings users, groups, accounts;
    struct strings licenses; /* sorted, each "NAME:COUNT" */
    unsigned flags;          /* of enum reservation_flag */
    /* If it recurs: of the first time in a spec, and of the present or next time in Slurm. */
    int64_t start_time, end_time;
    const char *time_zone;   /* of a spec's; NULL is UTC */
    const char *unsupported; /* of Slurm's: a setting that no spec can give, or NULL */
};

struct reservations {
    VEC(struct reservation);
};

struct time_span {
    int64_t start, end;
};

const struct reservation *reservations_find(struct reservations reservations, const char *name);
/* One that recurs never is. */
bool reservation_is_over(const struct reservation *reservation, int64_t now);
/* The accounts that it lets in or shuts out, in lower case. `reservation` may be NULL. */
struct strings reservation_named_accounts(struct arena *arena,
                                          const struct reservation *reservation);
/* Reads all but the name and the nodes from the fields of a line of `scontrol show reservation`. */
void reservation_read_fields(struct arena *arena, struct settings fields, struct reservation *out);
/* Sorts them, and gives each a count. */
struct strings reservation_licenses(struct arena *arena, struct strings written);
struct strings reservation_flag_list(struct arena *arena, unsigned flags);

/* All of its settings but the times, under scontrol's keys. One that is unset is "". */
struct settings reservation_settings(struct arena *arena, const struct reservation *reservation);
/* "gpu[01-02] for accounts astro, from 2027-01-11T09:00 Europe/Berlin for 3:00:00, weekly" */
const char *reservation_describe(struct arena *arena, const struct reservation *reservation);
/* The `scontrol create` line that makes it, for people to read. */
const char *reservation_render(struct arena *arena, const struct reservation *reservation);

/* The most seconds from one start to the next; 0 if it does not recur. */
int64_t reservation_longest_period(unsigned flags);
/* Its first time that ends after `time`. False if there is none. */
bool reservation_ending_after(const struct reservation *reservation, int64_t time,
                              struct time_span *out);
/* A recurring one's first time that starts at `time` or later. */
struct time_span reservation_starting_from(const struct reservation *reservation, int64_t time);
/* Could Slurm have moved this recurring one on to `start`? If so, gives that time. */
bool reservation_recurs_at(const struct reservation *reservation, int64_t start,
                           struct time_span *out);
/* Do the two share a node at some time after `time`? */
bool reservations_overlap(const struct reservation *a, const struct reservation *b, int64_t time);
/* Does Slurm let the two overlap? */
bool reservations_may_overlap(const struct reservation *a, const struct reservation *b);
