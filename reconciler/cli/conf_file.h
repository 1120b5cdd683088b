/* A slurm.conf on this machine, which may have been copied from another with its Includes. */
#pragma once

#include "base/error.h"
#include "slurm/conf.h"

/* It logs an Include that was read from another place than it names. */
MUST_CHECK int conf_file_read(struct arena *arena, const char *path, struct conf *conf,
                              struct error *err);
