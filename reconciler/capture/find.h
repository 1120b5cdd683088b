/* From a live plan to the changes of the spec that would empty it. Pure. */
#pragma once

#include "capture/change.h"

/*
 * Fills capture->changes. One change can call for another, as a new node set does for the
 * partitions that named the old one, so the caller repeats this until it finds no edit.
 */
void capture_find_changes(struct capture *capture, const struct plan *plan);
