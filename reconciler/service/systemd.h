/* systemd's notification socket. Without one, these do nothing. */
#pragma once

#include "base/macros.h"

/* Such as "READY=1". */
void systemd_notify(const char *state);
/* Sends the watchdog's notice if *due_ms has come, and moves that on: to never, with no watchdog.
 */
void systemd_feed_watchdog(int64_t *due_ms);
