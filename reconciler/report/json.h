/* Results for programs. Each is one whole document, with its formatVersion and a last newline. */
#pragma once

#include "engine/converge.h"
#include "engine/records.h"
#include "report/findings.h"
#include "report/review.h"
#include "spec/diag.h"

const char *report_diagnostics_json(struct arena *arena, const struct diags *diags);
const char *report_specs_json(struct arena *arena, struct spec_refs specs,
                              const struct diags *diags);
const char *report_plans_json(struct arena *arena, struct plans plans, const struct diags *diags);
const char *report_review_json(struct arena *arena, const struct review *review);
const char *report_findings_json(struct arena *arena, struct examined_clusters clusters,
                                 const struct diags *diags);
const char *report_statuses_json(struct arena *arena, struct cluster_statuses statuses);
const char *report_history_json(struct arena *arena, struct events events);
