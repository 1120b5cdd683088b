/*
 * How a provider reaches its hosts. sconverge reads or changes a host by sending it one shell
 * script. That script is scripts/common.sh, the platform's functions, the files of the topics that
 * it needs (see remote.h), and then the calls to make. A transport says how to reach a shell on a
 * host, and supplies the platform's functions, such as how daemons start there.
 */
#pragma once

#include "base/process.h"
#include "plan/provider.h"

/* Which hosts a cluster has, and where their files are. It is made from the spec alone. */
struct host_layout {
    struct strings controllers; /* the primary first */
    struct strings logins;
    const char *conf_dir;
    bool shared_files;    /* every host reads the controller's own files */
    bool reaches_workers; /* false if the site manages workers' files and daemons itself */
    bool own_database;    /* the platform starts a slurmdbd, as it loads a file that names it */
};

/* Do sshKeys and users' keys go to this host? They go to login nodes, or else to the primary. */
bool layout_keeps_keys(const struct host_layout *layout, const char *host);
/* Does a host of these roles get its own copy of the controller's files? */
bool layout_copies_files(const struct host_layout *layout, unsigned roles);

struct transport {
    /* The platform's shell functions, as a NULL-terminated list of texts. */
    const char *const *functions;
    const char *programs; /* those that the functions need on every host, space-separated */
    /*
     * Makes the command that runs its standard input with `sh` on the host, as a user who may
     * change the host. With `fresh` it logs in again, and does not reuse an open connection. If
     * it sets the command's `kept`, that shell may stay open for the host's next script.
     */
    struct command (*reach)(struct connection *connection, struct arena *arena, const char *host,
                            bool fresh);
    /* Why such a command failed. */
    const char *(*explain)(struct arena *arena, const struct command_result *result);
    /* Sets RECORDS_DIR, and what the platform's functions need. */
    void (*variables)(const struct connection *connection, const char *host, struct buf *script);

    /* These may be NULL. */

    /* Appends the shell functions for these topics that remote/scripts/ does not have. */
    void (*add_topics)(unsigned topics, struct buf *script);
    /* Did the command fail to reach the host, or lose it? NULL if hosts are this machine. */
    bool (*lost)(const struct command_result *result);
    /* Copies the controller's munge or auth/slurm key to these hosts. */
    struct outcome (*share_key)(struct connection *connection, struct arena *arena,
                                struct strings hosts);
    /* Runs last in an observation. It adds to both states what only this platform knows. */
    int (*complete)(struct connection *connection, struct arena *arena, struct state *observed,
                    struct state *desired, struct error *err);
    /* Generates files from slurm.conf, such as gres.conf, for a spec that does not give them. */
    struct named_texts (*derive_files)(const struct connection *connection, struct arena *arena,
                                       const struct conf *conf);
    /* The name of a platform's function that each script calls first, unless it is detached. */
    const char *guard;
    /* Called before each operation. */
    int (*before_change)(struct connection *connection, struct error *err);

    /*
     * We start the daemons ourselves, with no service manager. So we also resume a node that Slurm
     * set DOWN while its slurmd was stopped.
     */
    bool starts_daemons;
};

/* A `reach` for hosts that are this machine. */
struct command transport_reach_this_machine(struct connection *connection, struct arena *arena,
                                            const char *host, bool fresh);

enum sudo_use {
    SUDO_NEVER,
    SUDO_IF_ALLOWED, /* for reading: without sudo, we read what the login user may */
    SUDO_ALWAYS,
};

/* The command line for ssh that runs the script on its standard input, in any login shell. */
const char *transport_login_line(struct arena *arena, enum sudo_use sudo);

struct connection {
    struct arena *arena;
    const struct transport *transport;
    const struct context *context;
    const struct spec *spec;
    struct host_layout layout;
    struct map addresses;         /* of the hosts that are not reached by their name */
    struct map unreachable_hosts; /* by name, to struct unreachable_host: recent time-outs */
    struct map nodes;             /* the spec's, by name */
    bool logs_in_anew;            /* our open connections were made with a key that is removed */
    void *own;                    /* the transport's private data */
    /*
     * The shell function by which the controller keeps the record of who changed the cluster last,
     * such as keep_writer in common.sh. NULL if this connection does not keep it.
     */
    const char *keeps_writer;

    /* Defined in selfhosted/connection.h. NULL for a connection to a login node. */
    struct hosts_snapshot *snapshot;
    struct check_history *checks;
    struct readings *readings; /* see selfhosted/observe/readings.h */
};

struct connection *connection_new(struct arena *arena, const struct transport *transport,
                                  const struct context *context, const struct spec *spec,
                                  struct host_layout layout);
/* Of enum host_role. A host that is neither controller nor login node is a worker. */
unsigned connection_roles(const struct connection *connection, const char *host);
/* Remembers how to reach a worker: by its NodeAddr, else its NodeHostname, else its name. */
void connection_learn_address(struct connection *connection, const struct conf_node *node);
const char *connection_address(const struct connection *connection, const char *host);
const char *connection_controller(const struct connection *connection);
