/* The service: one thread that starts workers, and waits for them, for signals and for requests. */
#pragma once

#include "service/settings.h"

/* Reads the settings onto an arena of their own, at the start and on each SIGHUP. */
typedef int settings_reader(void *argument, struct service_settings **out, struct error *err);

/* Runs until SIGTERM or SIGINT, and then until the running passes have stopped. */
MUST_CHECK int supervisor_run(settings_reader *read_settings, void *argument, struct error *err);
