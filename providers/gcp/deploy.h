/*
 * Terraform's plan, from its making to its end. A writer plans in the cluster's folder, and applies
 * that very plan there, detached. A reader plans in a temporary folder, and locks nothing.
 */
#pragma once

#include "gcp/changes.h"
#include "gcp/toolkit.h"
#include "plan/provider.h"

struct deployment {
    const struct context *context;
    struct toolkit toolkit;
    const char *folder; /* ours in the state folder; it may not exist */
    bool planned;       /* by this process */
};

/* Is Terraform applying a plan, whichever process started it? */
bool deployment_is_busy(const struct deployment *deployment);
/* What Terraform would do. A writer keeps that plan, and may give the one that it has. */
MUST_CHECK int deployment_plan(struct deployment *deployment, struct arena *arena,
                               struct changes *out, struct error *err);
/* The plan that a writer made last, if it was for these files. */
bool deployment_recall(const struct deployment *deployment, struct arena *arena,
                       struct changes *out);
/* Starts to apply the kept plan. */
struct outcome deployment_start(const struct deployment *deployment, struct arena *arena,
                                const char *id);
struct outcome deployment_poll(const struct deployment *deployment, struct arena *arena,
                               const char *id);
