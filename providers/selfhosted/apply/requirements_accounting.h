/*
 * Checks that slurmdbd has each QOS and account that slurm.conf names. The trial controller cannot,
 * since it runs without a database.
 */
#pragma once

#include "selfhosted/change.h"

/* Appends the calls to a script for the primary controller that has staged the files. */
void requirements_call_accounting(const struct change *change, struct buf *calls);
