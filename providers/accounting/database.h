/*
 * Reads and changes a cluster's accounting records, with sacctmgr on its controller or login node.
 * plan/diff_accounting.c plans the steps, and gives them their methods.
 */
#pragma once

#include "remote/transport.h"

#define ACCOUNTING_RECORD "accounting" /* the file in a site's folder */

struct accounting_site {
    struct connection *connection; /* its controller runs sacctmgr; NULL if there is no way in */
    /*
     * The folder on this machine that has our list of records, for a platform whose hosts do not
     * last. With NULL, the list is among our records on the controller.
     */
    const char *folder;
};

/*
 * Call it last in `observe`. Sets observed->accounting or, if slurmdbd cannot be read, marks the
 * records as unknown. It asks nothing of a cluster whose records we have never managed. A cluster
 * that is yet to start gets the QOS of its partitions later, so those are taken out of `desired`.
 */
void accounting_observe(struct accounting_site site, struct arena *arena, struct state *observed,
                        struct state *desired);
/* Is it one for accounting_operate? */
bool accounting_has_operation(const struct operation *operation);
/* Makes or closes the steps, and reads the records back to see that it worked. */
struct outcome accounting_operate(struct accounting_site site, struct arena *arena,
                                  const struct operation *operation);
