/* A secret's bytes, in locked memory, under a type that no formatter accepts. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct secret;

struct secret *secret_new(const char *bytes, size_t len);
/* The one word in a file. An error names the flag that named the file. */
MUST_CHECK int secret_load(const char *flag, const char *path, struct secret **out,
                           struct error *err);
/* Wipes it. Accepts NULL. */
void secret_free(struct secret *secret);
/* With a NUL after it. Only for handing to whoever the secret is meant for. */
const char *secret_reveal(const struct secret *secret);
