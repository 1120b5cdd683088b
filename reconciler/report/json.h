/* JSON output. Each function returns a whole document, with its formatVersion and a newline. */
#pragma once

#include "base/json.h"
#include "engine/converge.h"
#include "rehearse/result.h"
#include "report/findings.h"
#include "report/json_time.h"
#include "report/review.h"
#include "store/history.h"
#include "store/status.h"
#include "yaml/diag.h"

enum {
    REPORT_FORMAT_VERSION = 1
};

const char *report_diagnostics_json(struct arena *arena, const struct diags *diags);
const char *report_specs_json(struct arena *arena, struct spec_refs specs,
                              const struct diags *diags);
const char *report_plans_json(struct arena *arena, struct plans plans, const struct diags *diags);
const char *report_review_json(struct arena *arena, const struct review *review);
const char *report_findings_json(struct arena *arena, struct examined_clusters clusters,
                                 const struct diags *diags);
const char *report_rehearsals_json(struct arena *arena, struct rehearsals rehearsals,
                                   const struct diags *diags);
const char *report_statuses_json(struct arena *arena, struct cluster_statuses statuses);
const char *report_history_json(struct arena *arena, struct events events);
/* The same document in parts: any number of pages, and then its end. */
const char *report_history_json_page(struct arena *arena, struct events events, bool first);
const char *report_history_json_end(struct arena *arena, bool empty);

/* The statuses after `service`, whose reference it takes over. `brief` leaves out their nodes. */
const char *report_service_json(struct arena *arena, json_t *service,
                                struct cluster_statuses statuses, bool brief);
/* With `left`, which may be NULL, it is also a document of plans, as report_plans_json makes. */
const char *report_request_json(struct arena *arena, const struct node_request *request,
                                const struct plan *left);
/* `left` is the plan that remains for the request's cluster, or NULL. */
const char *report_error_json(struct arena *arena, const char *message, const struct plan *left);

/* The documents of status and history, read back. False if one lacks what a report needs. */
MUST_CHECK bool report_statuses_from_json(struct arena *arena, const json_t *document,
                                          struct cluster_statuses *out);
MUST_CHECK bool report_history_from_json(struct arena *arena, const json_t *document,
                                         struct events *out);

/* A part of a document, as a new reference: null for no pause. */
json_t *report_pause_json(struct arena *arena, struct pause pause);
