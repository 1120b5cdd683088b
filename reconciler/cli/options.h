/* Every flag, described once, and the one parser. Pure. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * One bit for each flag, or for several that go together. They are macros, as an enum has only 32
 * bits.
 */
#define FLAG(bit) (UINT64_C(1) << (bit))
#define FLAG_PROVIDER FLAG(0)
#define FLAG_REPO FLAG(1)
#define FLAG_BRANCH FLAG(2)
#define FLAG_PATH FLAG(3)
#define FLAG_REV FLAG(4)
#define FLAG_STRICT FLAG(5)
#define FLAG_CHECK FLAG(6)
#define FLAG_YES FLAG(7)
#define FLAG_APPROVE FLAG(8)
#define FLAG_CANCEL_JOBS FLAG(9)
#define FLAG_TIMEOUT FLAG(10)
#define FLAG_FETCH_TIMEOUT FLAG(11)
#define FLAG_ALLOW_LOCAL_HOOKS FLAG(12)
#define FLAG_HISTORY FLAG(13) /* all of that command's */
#define FLAG_CLUSTER FLAG(14)
#define FLAG_SELECTOR FLAG(15)
#define FLAG_FORMAT FLAG(16)
#define FLAG_STATE_DIR FLAG(17) /* and --database */
#define FLAG_SSH_CONFIG FLAG(18)
#define FLAG_HELP FLAG(19)
#define FLAG_FILE FLAG(20)
#define FLAG_SSH FLAG(21) /* with the flags that go with it */
#define FLAG_NODES FLAG(22)
#define FLAG_REASON FLAG(23)
#define FLAG_RESTART FLAG(24) /* --reboot, --login and --all */
#define FLAG_GRANTS FLAG(25)
#define FLAG_BASE FLAG(26)
#define FLAG_LIVE FLAG(27)
#define FLAG_COMMENT FLAG(28) /* all of that command's */
#define FLAG_TIR FLAG(29)     /* with the flags that go with it */
#define FLAG_STEP FLAG(30)
#define FLAG_SERVE FLAG(31)  /* all that only the service has */
#define FLAG_SERVER FLAG(32) /* with the flags that go with it */
#define FLAG_SIGNERS FLAG(33)
#define FLAG_SEAL_KEY FLAG(34)
#define FLAG_SEAL FLAG(35)      /* all of that command's */
#define FLAG_BLUEPRINT FLAG(36) /* with the flag that goes with it */

#define FLAGS_SELECT (FLAG_CLUSTER | FLAG_SELECTOR)
#define FLAGS_FOLLOW                                                                               \
    (FLAG_REPO | FLAG_BRANCH | FLAG_PATH | FLAG_FETCH_TIMEOUT | FLAG_ALLOW_LOCAL_HOOKS |           \
     FLAG_GRANTS | FLAG_SIGNERS)
/* Every command has these. */
#define FLAGS_COMMON (FLAG_STATE_DIR | FLAG_SSH_CONFIG | FLAG_SEAL_KEY | FLAG_HELP)

enum value_type {
    VALUE_NONE,     /* bool */
    VALUE_TEXT,     /* const char * */
    VALUE_LIST,     /* struct strings: the flag may repeat */
    VALUE_LABELS,   /* struct strings */
    VALUE_DURATION, /* int64_t */
    VALUE_COUNT,    /* int64_t */
};

struct option {
    uint64_t flag;
    enum value_type type;
    const char *name;
    size_t offset;
    const char *value; /* what help calls it, or its words with "|" between them */
    const char *help;
    const char *fallback;
    const char *letter; /* a short form */
};

/* What a command accepts. */
struct syntax {
    uint64_t flags;
    const char *formats; /* for --format, the default first: "text|json"; NULL: no such flag */
    size_t max_operands;
    bool takes_program; /* what follows "--" is a program to run, not operands */
};

struct options {
    const char *provider, *repo, *branch, *rev, *format, *state_dir, *database, *ssh_config;
    const char *file, *ssh, *login_nodes, *conf_dir, *nodes, *reason;
    const char *tir, *region, *endpoint, *blueprint, *deployment_file;
    struct strings allowed_env, allowed_endpoints, allowed_providers, steps;
    const char *min_approval, *allowed_signers, *gpg_keys;
    struct strings seal_keys;
    const char *changed_key, *since, *until;
    const char *field, *public_key;
    bool reseal;
    const char *server, *token_file, *ca_file;
    const char *config, *listen, *tls_cert, *tls_key, *tokens, *webhook_secret_file;
    const char *forge_ca_file, *commit;
    const char *forge_token_file, *notify_url_file, *public_url, *log_format;
    int64_t interval_seconds, pass_timeout_seconds, retention_seconds, concurrency;
    bool reboot, login, all;
    const char *base, *forge, *api_url, *project, *token_env, *key;
    int64_t pull;
    bool live;
    struct strings paths, approvals, clusters;
    struct strings selectors; /* each is KEY=VALUE */
    int64_t timeout_seconds, fetch_timeout_seconds, limit;
    bool strict, check, yes, cancel_jobs, allow_local_hooks, allow_local_access, help;

    struct strings operands;
    const char *const *program; /* ends with NULL; NULL without "--" */
};

/* Flags and operands may come in any order. Every failure is ERR_USAGE. */
MUST_CHECK int options_parse(struct arena *arena, const struct syntax *syntax,
                             const char *const *words, struct options *out, struct error *err);
/* Is this word a flag whose value is the next word? */
bool options_wants_value(const char *word);
/* May this flag be given more than once? */
bool options_repeats(const char *word);

struct option_list {
    VEC(struct option);
};

/* The flags that a command takes, the common ones last. --format has the command's formats. */
struct option_list options_of(struct arena *arena, const struct syntax *syntax);
/* "-y, --yes" or "--rev REV". */
const char *option_usage(struct arena *arena, const struct option *option);
/* Its help, with its default. */
const char *option_help(struct arena *arena, const struct option *option);

/* For quoting a word in an error: it may be a URL that was given without its flag. */
const char *options_without_login(struct arena *arena, const char *word);

/* `unknown KIND "WORD"`, with the nearest candidate or else all of them. */
MUST_CHECK int fail_unknown(struct error *err, enum error_kind kind, const char *what,
                            const char *word, struct strings candidates);
