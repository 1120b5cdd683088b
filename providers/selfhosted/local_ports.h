/* The loopback ports of a `local` cluster. Once given out, a port stays with its host. */
#pragma once

#include "base/error.h"
#include "base/map.h"

struct ports {
    struct arena *arena;
    const char *path;
    struct map by_host, taken;
    struct buf text; /* the file's: "HOST PORT" on each line */
    unsigned next;
};

/* The file need not exist. Where ports start depends on its path, so that clusters keep apart. */
MUST_CHECK int ports_load(struct arena *arena, const char *path, struct ports *out,
                          struct error *err);
/* The host's port, or else the next that is free. */
MUST_CHECK int ports_get(struct ports *ports, const char *host, const char **port,
                         struct error *err);
MUST_CHECK int ports_save(const struct ports *ports, struct error *err);

/* Slurm resolves addresses in a way that fails on a machine whose only one is 127.0.0.1. */
MUST_CHECK int ports_check_machine(struct error *err);
