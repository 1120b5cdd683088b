/* Reads the history, a page at a time, so that its length does not decide the memory used. */
#pragma once

#include "store/store.h"

enum {
    HISTORY_PAGE = 500
};

/* An operation or an approval. */
struct event {
    int64_t id;
    const char *cluster;
    int64_t started, ended; /* ended is 0 while it runs */
    const char *actor;
    const char *revision, *author; /* may be NULL */
    struct strings ops;            /* names of ops, or "drain", "resume", "approve"... */
    const char *summary;
    const char *result; /* "running", "done", "refused", "failed", "unknown" or "interrupted" */
    const char *detail; /* may be NULL */
    /* These may be NULL too. */
    const char *subject; /* of `revision`, which is the commit that made the change */
    const char *head;    /* the commit that was being converged */
    const char *nodes;   /* a hostlist */
    const char *changes; /* JSON: a list of the operation's steps, each with its own commit */
    bool drift;          /* it undid a change that no commit made */
};

struct events {
    VEC(struct event);
};

/* Zero or NULL is no restriction. */
struct history_query {
    struct strings clusters; /* a pause of all clusters is in the history of each */
    struct strings nodes;    /* sorted: the event names one of these */
    const char *key;         /* such as "MaxTime", "users" or "partitions.main" */
    const char *commit;      /* the start of its id */
    int64_t since, until;    /* when it started; both count */
    int64_t after, before;   /* ids; neither counts */
    int64_t limit;
    bool earliest; /* `limit` keeps the earliest events, and not the latest */
};

/* The filters as a user wrote them. Each may be NULL. */
struct history_words {
    const char *nodes, *key, *commit, *since, *until;
    const char *prefix; /* of their names in errors: "--" or "" */
    bool utc;           /* for a time without a zone; else it is this machine's */
};

/* Fills the query's filters. Every failure is ERR_USAGE. */
MUST_CHECK int history_parse(struct arena *arena, const struct history_words *words,
                             struct history_query *query, struct error *err);

/* Gets the events of a query whose limit is from 1 to HISTORY_PAGE, oldest first. */
struct history_source {
    int (*read_page)(const void *context, struct arena *arena, const struct history_query *query,
                     struct events *out, struct error *err);
    const void *context;
};

/* The store may be NULL, for a state folder that does not exist. */
struct history_source history_in_store(struct store *store);

/* It is never given an empty page. The events last only for the call. */
typedef int history_printer(void *context, struct events page, struct error *err);

/* Gives all of the query's events to the printer, oldest first. */
MUST_CHECK int history_each_page(struct history_source source, const struct history_query *query,
                                 history_printer *print, void *context, struct error *err);

/* Those of the clusters that have no event of their own. The store may be NULL. */
MUST_CHECK int history_find_unknown(struct store *store, struct arena *arena,
                                    struct strings clusters, struct strings *out,
                                    struct error *err);

/* Forgets the events that ended before this time. What is still open is never forgotten. */
MUST_CHECK int history_prune(struct store *store, int64_t before, struct error *err);
