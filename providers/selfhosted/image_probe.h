/* `image.probe`: reads the version that a worker really runs. */
#pragma once

#include "plan/state.h"
#include "remote/remote.h"

/* The probe of the node's set, or NULL. */
const char *image_probe_of(const struct spec *spec, const char *node);
/* Has the script run the probe of its host, if that has one. Its old body is left as it was. */
void image_probe_call(const struct spec *spec, struct script *script);
/* Has the script fail unless the probe of its host, if it has one, shows this image item's value.
 */
void image_probe_call_require(const struct spec *spec, struct script *script, const char *image);
/*
 * Corrects the image item that `host` has from our records by what its probe printed. If the probe
 * failed, the record stands, and the host is `unread`.
 */
void image_probe_read(struct arena *arena, const struct reply *reply, const struct state *desired,
                      enum presence presence, struct host *host);
/* For a node that is about to join: does its probe print another version than the spec's? */
bool image_probe_differs(struct arena *arena, const struct reply *reply,
                         const struct state *desired, const char *node);
