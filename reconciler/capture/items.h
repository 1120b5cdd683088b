/* Capturing volumes, users, SSH keys, images and plans. Pure. */
#pragma once

#include "capture/change.h"

void capture_find_items(struct capture *capture, const struct plan *plan);
