/* Testing a new HealthCheckProgram, which could drain every node within its interval. */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * Runs it on the nodes that have the files first, and fails if it drains one. Call it once their
 * checks have passed, while scheduling is still paused.
 */
struct outcome health_program_try(const struct load *load);
