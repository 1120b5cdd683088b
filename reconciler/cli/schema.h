/* The JSON Schemas that `schema` prints and schemas/ holds. */
#pragma once

#include "cli/command.h"

const char *schema_spec_text(const struct call *call);
