/* The spec's JSON Schema, made from the field tables and the table of Slurm's keys. Pure. */
#pragma once

#include <jansson.h>

#include "spec/platform.h"

/* The draft that editors support best. */
#define SCHEMA_DIALECT "http://json-schema.org/draft-07/schema#"

/*
 * A new reference. It describes one document before merging, as YAML 1.1 or 1.2 tools read it.
 * Rules that span keys or files are left to `validate`.
 */
json_t *schema_of_spec(const struct platform *const *platforms);
