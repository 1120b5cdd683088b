/* A secret's bytes, in locked memory, under a type that no formatter accepts. */
#pragma once

#include "base/text.h"

struct secret;

struct secret *secret_new(const char *bytes, size_t len);
/* Wipes it. Accepts NULL. */
void secret_free(struct secret *secret);
/* With a NUL after it. Only for handing to whoever the secret is meant for. */
const char *secret_reveal(const struct secret *secret);
