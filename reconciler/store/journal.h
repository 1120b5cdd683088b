/*
 * The journal: an entry is written before each operation starts, and gets its outcome afterwards.
 * Finished entries are the history.
 */
#pragma once

#include "plan/provider.h"
#include "store/store.h"

/* Who writes entries, and why. */
struct signature {
    const char *cluster, *actor;
    /* The rest is as in struct event, and may be NULL. */
    const char *revision, *author, *subject, *head, *changes;
    bool drift;
};

/* An operation whose outcome is not known yet. */
struct journal_entry {
    int64_t id;
    struct operation operation; /* with only what `poll` gets, and the summary */
    struct strings goals;       /* of its steps */
    bool once;                  /* it is never sent again */
    bool exclusive;             /* nothing else may start while it runs */
    bool unknown;               /* its latest outcome was RESULT_UNKNOWN */
    const char *target;         /* JSON to remember once it is done; may be NULL */
    const char *machine;        /* on a shared database: ours on which it may be running, or NULL */

    /* A `once` operation has ended only when the cluster shows it. */
    unsigned awaited;      /* 1 << subject for each that is to show; 0 if none can */
    const char *expected;  /* JSON: the state that it is to show */
    int64_t accepted;      /* when the provider said that it was done; else 0 */
    int64_t takes_seconds; /* as in struct method */
};

struct journal_entries {
    VEC(struct journal_entry);
};

/* Writes the entry, and sets its id. `ops` are the names under which history lists it. */
MUST_CHECK int journal_begin(struct store *store, const struct signature *signature,
                             struct strings ops, struct journal_entry *entry, struct error *err);
/* Records the outcome. An entry stays open while it runs, is awaited, or is `once` and unknown. */
MUST_CHECK int journal_update(struct store *store, const char *cluster, struct journal_entry *entry,
                              const struct outcome *outcome, struct error *err);
/* Says on which machine an entry's operation runs. `machine` is borrowed. */
MUST_CHECK int journal_set_machine(struct store *store, struct journal_entry *entry,
                                   const char *machine, struct error *err);
/* `state` is the JSON of what the cluster is now believed to be. */
MUST_CHECK int journal_remember(struct store *store, const char *cluster, const char *state,
                                struct error *err);
MUST_CHECK int journal_open_entries(struct store *store, struct arena *arena, const char *cluster,
                                    struct journal_entries *out, struct error *err);
/* A line of history that is no operation, such as an approval. */
MUST_CHECK int journal_note(struct store *store, const struct signature *signature, const char *op,
                            const char *summary, struct error *err);
/* The id of the cluster's newest such line with this op; 0 if it has none. */
MUST_CHECK int journal_last_note(struct store *store, const char *cluster, const char *op,
                                 int64_t *id, struct error *err);
/* The id of the newest event of any cluster; 0 if there is none. */
MUST_CHECK int journal_last_id(struct store *store, int64_t *id, struct error *err);
/* Has a pause of this cluster, or of all, ended after the event with this id? */
MUST_CHECK int journal_unpaused_after(struct store *store, const char *cluster, int64_t id,
                                      bool *unpaused, struct error *err);

/*
 * How many seconds each of the plan's rolling ops, and a health check, have lately taken: a map
 * from the op's name to an int64_t. An op that history lacks is left out.
 */
MUST_CHECK int journal_usual_seconds(struct store *store, struct arena *arena, const char *cluster,
                                     const struct plan *plan, struct map *out, struct error *err);

const char *action_name(enum action action);
