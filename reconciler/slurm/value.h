/*
 * The values of Slurm's keys, by meaning. Pure. A value is plain text, without slurm.conf's quotes
 * and escapes, except that of a KEY_TYPE_LINE key: that is the rest of its line, quotes included.
 */
#pragma once

#include "slurm/keys.h"

struct value_problem {
    const char *message; /* names the key and the cause; NULL if there is no problem */
    const char *hint;    /* or NULL */
    bool may_be_newer;   /* the only problem is a word that a Slurm after SLURM_NEWEST may know */
};

/*
 * Would Slurm refuse this value, or does it fail slurm_text_check? With version 0, a value that
 * any supported release takes is fine. Takes one line's value: join a list with commas first.
 */
struct value_problem slurm_value_check(struct arena *arena, const struct slurm_key *key,
                                       int version, const char *value);
/*
 * For a valid value: does Slurm read it differently from how it looks, as with 0300 or
 * MaxTime=1:30?
 */
struct value_problem slurm_value_surprise(struct arena *arena, const struct slurm_key *key,
                                          const char *value);
/*
 * Could this text spill into another key or line of slurm.conf? Refuses line breaks, control
 * characters, double quotes and a trailing backslash. Spaces and '#' are fine. `what` begins the
 * message.
 */
struct value_problem slurm_text_check(struct arena *arena, const char *what, const char *text);
/*
 * A value written under an alias, as the key that it stands for takes it. Slurm reads
 * CryptoType=crypto/munge as CredType=cred/munge, and has no plugin of the old name.
 */
const char *slurm_value_from_alias(struct arena *arena, const char *key, const char *value);
/* Is the key's value a list of Slurm's own words, joined by commas, as DebugFlags' is? */
bool slurm_key_lists_words(const struct slurm_key *key);
/* The word that true or false becomes for this key ("YES", "1"...), or NULL if it is no switch. */
const char *slurm_value_of_bool(const struct slurm_key *key, bool value);

/* Reads a number as Slurm does: 0300 is 192, 1k is 1024. */
#define SLURM_NUMBER_UNLIMITED UINT64_MAX
MUST_CHECK bool slurm_number_parse(const char *text, uint64_t *number);
/* Reads YES, UP, TRUE, 1 and NO, DOWN, FALSE, 0, in any letter case. */
MUST_CHECK bool slurm_bool_parse(const char *text, bool *value);
/* False also for NULL, and for a word that is no boolean. */
bool slurm_is_yes(const char *text);

/*
 * Text that is the same for values of the same meaning; NULL if the value is unset and we know no
 * default that holds in every supported release. For comparing, not for slurm.conf.
 */
const char *slurm_value_meaning(struct arena *arena, enum key_scope scope, const char *key,
                                const char *value);
/*
 * The value as it is shown beside another of its key. A bare number of minutes is written as a time
 * if the other is, so that MaxTime reads "30:00 -> 45:00". Either may be NULL.
 */
const char *slurm_value_beside(struct arena *arena, enum key_scope scope, const char *key,
                               const char *value, const char *other);
/* Do two values of this key mean the same? NULL is unset, which equals a default that we know. */
bool slurm_value_equal(enum key_scope scope, const char *key, const char *a, const char *b);
/* In a list such as "defer,bf_window=60": the option's value, "" if it has none, NULL if absent. */
const char *slurm_option_get(struct arena *arena, const char *options, const char *name);
/* Does Slurm run, or load as code, what this global key names (Prolog, MailProg, PluginDir...)?
 * An unknown key may. */
bool slurm_key_runs_code(const char *key);
