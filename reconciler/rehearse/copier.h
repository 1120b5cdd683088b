/* What the files that make a copy share. Private to copy*.c. */
#pragma once

#include "rehearse/copy.h"

struct copier {
    struct arena *arena;
    const struct copy_request *request;
    const struct spec *spec;
    const char *real_conf_dir;
    bool has_database; /* the copy runs a slurmdbd of its own */
    struct copy *copy;
};

#define NEEDS_ROOT "needs root, cgroups or the real hardware"
#define NEEDS_NETWORK "needs other machines or services"
#define NO_DATABASE "the spec has no accounting, so the copy has no slurmdbd"
#define FAILS_IN_SANDBOX                                                                           \
    "the base's scripts fail in the sandbox, where they lack root and the site's programs"

/* Records that the copy lacks this part of the spec, or has something else in its place. */
static inline void copier_note(const struct copier *copier, enum trial_result result,
                               const char *subject, const char *original, const char *why)
{
    PUSH(copier->arena, &copier->copy->notes, { result, subject, why, .original = original });
}

/* Each returns a new reference. */

/* A spec's map of the keys that can work in the sandbox. Notes put `place` before a key. */
json_t *copy_keys(const struct copier *copier, enum key_scope scope, const char *place,
                  struct settings settings);
/* The copy's `files`. Adds to its `devices`. */
json_t *copy_files(const struct copier *copier);
/* The copy's `slurmReservations`. `real` is the spec's, or NULL. */
json_t *copy_reservations(const struct copier *copier, const json_t *real);
/* The copy's `accounting`. `real` is the spec's, or NULL. */
json_t *copy_accounting(const struct copier *copier, const json_t *real);
