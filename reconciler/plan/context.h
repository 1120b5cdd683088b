/* What a provider is given to reach a cluster. */
#pragma once

#include "base/ssh.h"
#include "spec/ssh_access.h"

/* The error of a writer that has waited, and finds that another has used a different spec since. */
#define SUPERSEDED_MESSAGE                                                                         \
    "while this run waited, another has worked on the cluster with a different spec. This one "    \
    "stops, so as not to undo that: `sconverge plan` shows what is left of yours"

/*
 * The cluster's record of who changed it last, which is one line of text. A provider that can keep
 * it reads and writes it with the scripts that it sends anyway.
 */
struct writer_exchange {
    struct arena *arena;  /* for `found` */
    const char *found;    /* NULL until it is read; "" if the cluster has none yet */
    const char *to_write; /* NULL once it is written */
};

struct context {
    const char *state_dir;  /* absolute */
    const char *ssh_config; /* may be NULL */
    const char *holder;     /* who we are, for whoever finds a lock of ours */
    bool writing;           /* take the provider's own lock, if it has one */
    const char *converges;  /* the digest of the spec, if the writer is to make its steps */
    bool has_waited;        /* the writer has given up its locks before, to wait */
    bool unattended;        /* the command is `serve` */
    bool shared;            /* other machines may use the same database */
    bool by_hand;           /* it is neither `serve` nor `sync`: a person typed it */
    bool ends_waits;        /* `resume` or `resolve`: stop waiting for what may never happen */
    bool any_endpoint;      /* a spec may name any API endpoint, */
    struct strings allowed_endpoints; /* or else only these */
    bool any_env;                     /* a spec may name any environment variable, */
    struct strings allowed_env;       /* or else only these */
    const char *cluster;              /* its name, which its sealed secrets are bound to */
    const char *last_spec;    /* the last pass's, as JSON; NULL if the state folder has none */
    struct strings seal_keys; /* as in struct keyring */
    int (*save_files)(void *argument, struct error *err); /* see context_save_files; may be NULL */
    void *save_files_argument;
    struct writer_exchange *writer; /* NULL outside a session of the engine */
};

/* The caller frees it. It is NULL if the spec names none. `field` is as `seal --field` has it. */
MUST_CHECK int context_open_secret(const struct context *context, const struct secret_ref *ref,
                                   const char *field, struct secret **out, struct error *err);
/* Fails unless the grants let a spec send credentials to this URL. */
MUST_CHECK int context_check_endpoint(const struct context *context, const char *url,
                                      struct error *err);
/*
 * Call it between writing one of the provider's `record_files` and the change that the file
 * records. Then another machine knows of that change even if this one is lost.
 */
MUST_CHECK int context_save_files(const struct context *context, struct error *err);
MUST_CHECK int context_open_ssh(struct arena *arena, const struct context *context,
                                const struct ssh_access *access, struct ssh **out,
                                struct error *err);
