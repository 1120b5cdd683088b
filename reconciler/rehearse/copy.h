/* The small copy of a spec that a rehearsal runs on the `local` provider. Pure. */
#pragma once

#include "rehearse/result.h"
#include "spec/spec.h"

struct copy_request {
    const struct spec *spec;
    const struct spec *base; /* what the copy is changed from, or NULL */
    struct strings nodes;    /* from sample_choose */
    int slurm_version;       /* this machine's */
    const char *conf_dir;    /* where the copy's slurm.conf will be */
    int64_t now;
    int64_t shift_seconds; /* from copy_reservation_shift */
    bool with_accounting;  /* either version of the spec has `accounting` */
    /* The base, if its prologs and epilogs fail in the sandbox. The copy then skips them. */
    const struct spec *skips_scripts_of;
};

struct copy {
    const char *json; /* a spec; it has no secret, address or hook of the real one */
    const char *real_conf_dir;
    struct strings folders; /* the volumes' mount points, to be made as empty folders */
    struct strings devices; /* what gres.conf names, to be made as links to /dev/null */
    bool runs_scripts;      /* it has a prolog, an epilog or the like */
    struct trials notes;    /* all that differs from the real spec, but for the number of nodes */
};

/*
 * Checks and the job need nodes that no reservation holds. So both copies have their reservations
 * later by these whole weeks, which keeps their days, and whether they overlap. `base` may be NULL.
 */
int64_t copy_reservation_shift(const struct spec *spec, const struct spec *base, int64_t now);
struct copy copy_make(struct arena *arena, const struct copy_request *request);
