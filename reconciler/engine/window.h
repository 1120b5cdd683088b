/* Maintenance windows. Reads this machine's time zone files, but not its clock. */
#pragma once

#include "spec/spec.h"

/* The first moment from `now` on at which a window is open. With no windows, that is `now`. */
int64_t windows_next_open(struct windows windows, int64_t now);
