/*
 * The sacctmgr commands that change a cluster's accounting records. Pure.
 *
 * sacctmgr's exit status does not tell whether a command worked, and some commands are possible
 * only after others. So the caller runs the commands, reads the records again and asks for commands
 * again, until there are none. Records that need the same command share one, as each is slow.
 */
#pragma once

#include "slurm/accounting.h"

/* Each is the arguments that follow `sacctmgr -i`. */
struct sacctmgr_commands {
    VEC(struct strings);
};

/* Adds these records, or changes them in place. */
struct sacctmgr_commands sacctmgr_to_set(struct arena *arena, const struct accounting *current,
                                         struct records wanted);
/* Does it take no new jobs? */
bool record_is_closed(const struct record *record);
/* Makes these records take no new jobs. Their users get another default account if they can. */
struct sacctmgr_commands sacctmgr_to_close(struct arena *arena, const struct accounting *current,
                                           struct records leaving);
/* Deletes these records. An account is deleted only once nothing is beneath it. */
struct sacctmgr_commands sacctmgr_to_delete(struct arena *arena, const struct accounting *current,
                                            struct records leaving, int slurm_version);
/* The commands as lines for a shell. Each starts with `program`. */
const char *sacctmgr_script(struct arena *arena, const char *program,
                            struct sacctmgr_commands commands);
