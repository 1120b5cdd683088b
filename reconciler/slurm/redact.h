/*
 * Hiding the secrets in a script, or in a file beside slurm.conf, that someone may have edited by
 * hand. Pure. It goes by names such as "password", by the flags of programs that take one, by the
 * logins in URLs and by words that look random. In doubt it hides.
 */
#pragma once

#include "slurm/keys.h"

#define REDACTED "(hidden)"

struct redacted {
    struct strings lines;  /* one for each of the text's, without its line end */
    struct strings hidden; /* for each of those, all that REDACTED stands for in it; or "" */
    struct strings cut;    /* the text's own lines in which something was hidden */
};

/* What follows a secret on its line is shown only where the secret's end is certain. */
struct redacted redact_text(struct arena *arena, const char *text);
/*
 * A key's value as a cluster has it, where anyone may have typed it. What the spec's value `wanted`
 * has too is shown, as are paths. Either value may be NULL.
 */
const char *redact_found_value(struct arena *arena, enum key_scope scope, const char *key,
                               const char *found, const char *wanted);
/* What we or Slurm say of a cluster's broken slurm.conf, without the lines that it quotes. */
const char *redact_parse_errors(struct arena *arena, const char *errors);
/* Does the file's name say that all of it is secret, as with slurmdbd.conf or jwt_hs256.key? */
bool redact_whole_file(const char *name);
