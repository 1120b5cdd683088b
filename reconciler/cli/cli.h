/* The command line. */
#pragma once

#include "plan/provider.h"

/* Runs one command and returns its exit status. Both lists end with NULL. */
int cli_main(const struct provider *const *providers, const char *const *arguments);
