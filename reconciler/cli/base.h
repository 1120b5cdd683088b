/* --base: the specs that a command is about, against those of another revision. */
#pragma once

#include "cli/selection.h"
#include "report/review.h"

/*
 * Offline unless --live is given. A cluster is chosen if either side matches --cluster and
 * --selector. The selection's diagnostics include the warnings that need a base.
 */
MUST_CHECK int base_compare(struct call *call, struct selection *selection, struct review *review,
                            struct error *err);
