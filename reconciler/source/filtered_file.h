/*
 * Recognizes what tools such as Git LFS commit in place of a file's real content. They put the
 * content back during a checkout, and sconverge reads commits without one.
 */
#pragma once

#include "base/error.h"

/* Fails with ERR_INVALID if the bytes are of that kind. The message calls the file `name`. */
MUST_CHECK int filtered_file_refuse(const char *name, const char *bytes, size_t len,
                                    struct error *err);
