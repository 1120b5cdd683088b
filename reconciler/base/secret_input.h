/* A secret from standard input. */
#pragma once

#include "base/error.h"
#include "base/secret.h"

/*
 * All of a file or a pipe. A terminal gets the prompt and echoes nothing, and gives one line or a
 * PEM block. A single line loses its line end. The caller frees it.
 */
MUST_CHECK int secret_from_stdin(const char *prompt, size_t max_bytes, struct secret **out,
                                 struct error *err);
