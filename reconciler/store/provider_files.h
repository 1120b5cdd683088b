/*
 * Some providers keep small records of a cluster as files in the state folder, such as which
 * accounting records are ours. A shared database has a copy, so that they go with the cluster from
 * one machine to the next. The copy is one JSON object, from each file's name to its text.
 */
#pragma once

#include "store/store.h"

struct provider_files {
    const char *folder;
    const char *const *names; /* ends with NULL */
};

MUST_CHECK int provider_files_read(struct arena *arena, struct provider_files files,
                                   const char **copy, struct error *err);
/* Also removes the files that the copy lacks. */
MUST_CHECK int provider_files_write(struct provider_files files, const char *copy,
                                    struct error *err);

/* *copy is NULL if the database has none. */
MUST_CHECK int provider_files_load(struct store *store, struct arena *arena, const char *cluster,
                                   const char **copy, struct error *err);
MUST_CHECK int provider_files_save(struct store *store, const char *cluster, const char *copy,
                                   struct error *err);
