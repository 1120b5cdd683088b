/*
 * Loading new files. First the other hosts get them. Then one detached script on the controller
 * installs them and has slurmctld load them. Then the slurmds restart or reread them. If we are
 * killed, the next snapshot shows the hosts that are behind as stale. stages.c calls these.
 */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * Loads the files on the controller alone, to test them before any user's job starts. A load ends a
 * pause, so the partitions are closed in this slurm.conf. `acceptance` defines accept_load (see
 * load.sh), which runs the checks. `pushed` says that the load sends the files to every node, as in
 * a configless cluster. Going back then keeps the partitions closed too.
 */
struct outcome load_closed(struct load *load, const struct script *acceptance, bool pushed);
/*
 * Gets every host and daemon to run with the files. After load_closed, it reopens the partitions.
 */
struct outcome load_everywhere(struct load *load);
