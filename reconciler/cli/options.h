/* Every flag, described once, and the one parser. Pure. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* In the order in which --help lists them. */
enum flag {
    FLAG_PROVIDER = 1 << 0,
    FLAG_REPO = 1 << 1,
    FLAG_BRANCH = 1 << 2,
    FLAG_PATH = 1 << 3,
    FLAG_REV = 1 << 4,
    FLAG_STRICT = 1 << 5,
    FLAG_CHECK = 1 << 6,
    FLAG_YES = 1 << 7,
    FLAG_APPROVE = 1 << 8,
    FLAG_CANCEL_JOBS = 1 << 9,
    FLAG_TIMEOUT = 1 << 10,
    FLAG_FETCH_TIMEOUT = 1 << 11,
    FLAG_ALLOW_LOCAL_HOOKS = 1 << 12,
    FLAG_LIMIT = 1 << 13,
    FLAG_CLUSTER = 1 << 14,
    FLAG_SELECTOR = 1 << 15,
    FLAG_FORMAT = 1 << 16,
    FLAG_STATE_DIR = 1 << 17,
    FLAG_SSH_CONFIG = 1 << 18,
    FLAG_HELP = 1 << 19,
    FLAG_FILE = 1 << 20,
    FLAG_SSH = 1 << 21, /* with the flags that go with it */
    FLAG_NODES = 1 << 22,
    FLAG_REASON = 1 << 23,
    FLAG_RESTART = 1 << 24, /* --reboot, --login and --all */
    FLAG_ALLOW_ENV = 1 << 25,

    FLAGS_SELECT = FLAG_CLUSTER | FLAG_SELECTOR,
    FLAGS_COMMON = FLAG_STATE_DIR | FLAG_SSH_CONFIG | FLAG_HELP, /* every command has these */
};

/* What a command accepts. */
struct syntax {
    unsigned flags;      /* of enum flag */
    const char *formats; /* for --format, the default first: "text|json"; NULL: no such flag */
    size_t max_operands;
    bool takes_program; /* what follows "--" is a program to run, not operands */
};

struct options {
    const char *provider, *repo, *branch, *rev, *format, *state_dir, *ssh_config;
    const char *file, *ssh, *login_nodes, *conf_dir, *nodes, *reason;
    struct strings allowed_env;
    bool reboot, login, all;
    struct strings paths, approvals, clusters;
    struct strings selectors; /* each is KEY=VALUE */
    int64_t timeout_seconds, fetch_timeout_seconds, limit;
    bool strict, check, yes, cancel_jobs, allow_local_hooks, help;

    struct strings operands;
    const char *const *program; /* ends with NULL; NULL without "--" */
};

/* Flags and operands may come in any order. Every failure is ERR_USAGE. */
MUST_CHECK int options_parse(struct arena *arena, const struct syntax *syntax,
                             const char *const *words, struct options *out, struct error *err);
/* Is this word a flag whose value is the next word? */
bool options_wants_value(const char *word);
/* A line of help for each flag of the command. */
void options_describe(struct buf *out, const struct syntax *syntax);
/* `unknown KIND "WORD"`, with the nearest candidate or else all of them. */
MUST_CHECK int fail_unknown(struct error *err, enum error_kind kind, const char *what,
                            const char *word, struct strings candidates);
