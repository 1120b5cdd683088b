/* Small records, each a file in a folder. */
#pragma once

#include "base/fs.h"

/* The files that go with the cluster from one machine to another. The rest is Terraform's. */
#define CLAIM_RECORD "creating"
#define VMS_RECORD "vms.json"
#define OLD_MOUNTS_RECORD "old-mounts.json"
/*
 * What was open when the saved plan was made. This only saves Terraform a plan: without it, the
 * plan for the spec alone shows what is open.
 */
#define OPEN_RECORD "open.json"
/* "NAME=STATE ..." of the partitions that the last deploy closed. */
#define CLOSED_RECORD "closed"
#define LEAVING_RECORD "leaving" /* the hostlist of the nodes that it removes */
#define MEMBERS_RECORD "members" /* "NAME=HOSTLIST ..." of the partitions that had those nodes */
#define STARTED_RECORD "started" /* the id of the operation that started it */

const char *path_in(struct arena *arena, const char *folder, const char *name);
/* NULL if it cannot be read. */
const char *folder_get(struct arena *arena, const char *folder, const char *name);
MUST_CHECK int folder_put(const char *folder, const char *name, const char *text,
                          struct error *err);
