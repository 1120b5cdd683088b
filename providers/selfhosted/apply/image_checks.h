/*
 * An image can break jobs while slurmd runs well. So the first node of a set that gets an image
 * runs the spec's checks before it is resumed.
 */
#pragma once

#include "remote/remote.h"

/*
 * Those of the nodes whose new image no node of their set has been resumed with. `records` has a
 * section from records_get for each of the keys "staged", "checked" and "set".
 */
struct strings image_checks_due(struct arena *arena, const struct reply *records,
                                struct strings nodes);
/*
 * FAILED for the nodes where a check fails that passes on the old image. RUNNING if the checks must
 * wait for a load. `observed` is NULL in a poll, and the cluster is then read.
 */
struct outcome image_checks_run(struct connection *connection, struct arena *arena,
                                const struct state *observed, struct strings nodes);
