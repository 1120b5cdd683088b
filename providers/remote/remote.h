/* Running scripts on hosts, many at once, and reading what they print. */
#pragma once

#include "remote/transport.h"

/*
 * A topic stands for the .sh file of that name, which is sent only with the scripts that call its
 * functions. common.sh, entries.sh and the platform's files are always sent. The transport's
 * `add_topics` supplies the topics that are not in remote/scripts/.
 */
enum topic {
    TOPIC_OBSERVE = 1 << 0,
    TOPIC_TASK = 1 << 1,
    TOPIC_NODES = 1 << 2,
    TOPIC_FILES = 1 << 3,
    TOPIC_LOAD = 1 << 4,
    TOPIC_CHECK = 1 << 5,
    TOPIC_CLUSTER = 1 << 6,
    TOPIC_DIAGNOSE = 1 << 7,
    TOPIC_IMPORT = 1 << 8,
    TOPIC_PAUSE = 1 << 9, /* comes with TOPIC_OBSERVE and TOPIC_LOAD */
    TOPIC_TRIAL = 1 << 10,
    TOPIC_SLURMD = 1 << 11, /* brings TOPIC_FILES */
    TOPIC_JOBS = 1 << 12,   /* brings TOPIC_FILES and TOPIC_NODES */
    TOPIC_RESERVATIONS = 1 << 13,
    TOPIC_BOOKINGS = 1 << 14, /* brings TOPIC_NODES */
};

/* A call whose last argument is the whole text of another script. */
struct launch {
    const char *call; /* up to that argument, quoted */
    const struct script *script;
};

struct launches {
    VEC(struct launch);
};

struct script {
    const char *host;
    unsigned topics;
    struct buf body; /* calls, made with shell_call */
    int64_t timeout_seconds;
    bool fresh;               /* log in again for it, and do not reuse an open connection */
    bool keeps_shell;         /* another is likely to follow, and can run in the same session */
    struct launches launches; /* before the body; their texts are made only as this one is sent */
};

struct scripts {
    VEC(struct script);
};

/* The output and exit status of one command that a script ran with `section` (see common.sh). */
struct section {
    const char *name;
    const char *text;
    int status;
    const char *errors;
};

/* The exit statuses by which a script says how it ended: see scripts/common.sh. */
enum {
    SCRIPT_REFUSED = 75,          /* `refuse` */
    SCRIPT_REFUSED_FOR_JOBS = 90, /* `refuse_for_jobs` */
    SCRIPT_OLD_FAULT = 91,        /* `die_of_old_fault` */
};

struct sections {
    VEC(struct section);
};

enum reply_kind {
    REPLY_OK,
    REPLY_REFUSED, /* by the script's `refuse` or `refuse_for_jobs` */
    REPLY_FAILED,
    REPLY_LOST, /* the host was not reached, or the script's fate is unknown */
};

struct reply {
    const char *host;
    enum reply_kind kind;
    const char *problem; /* unless it is REPLY_OK */
    int status;          /* the script's exit status */
    struct sections sections;
    struct map section_index; /* by name */
};

struct script script_new(struct arena *arena, const char *host, unsigned topics);
/* A script that makes one call. */
struct script script_calling(struct arena *arena, const char *host, unsigned topics,
                             const char *const *words);
/* Appends one call, of `words` and then `more`. */
void script_call_with(struct script *script, const char *const *words, struct strings more);
/* The same script for each of these hosts. */
struct scripts scripts_for_hosts(struct arena *arena, struct strings hosts, struct script script);
/* The script with all its variables and functions, for a host to run later as a detached task. */
const char *script_text(const struct connection *connection, const struct script *script);
/* Only its functions. Unlike its variables, they are the same in every run of this program. */
const char *script_functions(const struct connection *connection, struct arena *arena,
                             const struct script *script);

/* The value of SECRET_FILES: the files beside slurm.conf that only daemons may read, one a line. */
const char *secret_files_names(struct arena *arena, const struct spec *spec);

/*
 * One round trip to each host, a few at a time. A script's text exists only while it runs. The
 * replies are in the scripts' order.
 */
struct reply *remote_run_all(struct connection *connection, struct arena *arena,
                             struct scripts scripts);
struct reply remote_run(struct connection *connection, struct arena *arena, struct script script);

/* Builds `section_index`, once the sections are complete. */
void reply_index(struct arena *arena, struct reply *reply);
/* NULL if the script printed no such section. */
const struct section *reply_section(const struct reply *reply, const char *name);
/* The section's text if its command succeeded, else NULL. */
const char *reply_text(const struct reply *reply, const char *name);

/* The same without the white space around it, or else "". */
const char *reply_trimmed(struct arena *arena, const struct reply *reply, const char *name);
/* The kind of reply of a script that ran to its end, or exited, with this status. */
enum reply_kind reply_kind_of(int status);
/* RESULT_FAILED, with a copy of `detail`. */
struct outcome outcome_failed(struct arena *arena, const char *detail);
/* What a reply means for the operation that it was part of. */
struct outcome reply_outcome(struct arena *arena, const struct reply *reply);
/*
 * Adds one host's or node's outcome to the operation's total. The total takes the first of RUNNING,
 * FAILED, REFUSED, UNKNOWN and DONE that any has, and lists the nodes with that result.
 */
void outcome_merge(struct arena *arena, struct outcome *total, const char *node,
                   struct outcome outcome);
struct outcome replies_outcome(struct arena *arena, const struct reply *replies, size_t count);
/* Runs the scripts, and merges their outcomes. */
struct outcome remote_change(struct connection *connection, struct arena *arena,
                             struct scripts scripts);

/* Runs one script on the controller. */
struct outcome on_controller(struct connection *connection, struct arena *arena,
                             struct script script);
