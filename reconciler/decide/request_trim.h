/* Keeps the work of requests out of what the spec's plan and status show. Pure. */
#pragma once

#include "decide/request_steps.h"

/* Takes the nodes out of the plan's steps of that kind, and drops a step that has none left. */
void requests_spare_nodes(struct arena *arena, struct plan *plan, enum subject subject,
                          struct strings nodes);
/*
 * Takes out of the spec's plan what requests have caused, and is no drift: the resume of the nodes
 * that they have drained. If the spec is `settled`, a node that is away for its reboot has nothing
 * to catch up on either.
 */
void requests_trim_plan(struct arena *arena, const struct request_input *shared, bool settled,
                        struct plan *plan);
/* Without the requests' own drains and restarts, whose failure says nothing of the spec. */
struct failed_attempts requests_drop_own_failures(struct arena *arena, struct failed_attempts all);
