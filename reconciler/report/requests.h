/* Requests as text and as JSON. */
#pragma once

#include "base/json.h"
#include "decide/node_request.h"
#include "report/page.h"

/* A new reference. */
json_t *report_request_to_json(struct arena *arena, const struct node_request *request);
/* False if it lacks what a report needs. */
MUST_CHECK bool report_request_from_json(struct arena *arena, const json_t *json,
                                         struct node_request *out);

/* For `status`: who asked for what, how far it has come, and what it waits for. */
void report_request(struct page *page, const struct node_request *request);
/* For the command that has waited for it. `left` is from report_request_outcome. */
void report_request_end(struct page *page, const struct node_request *request,
                        const struct plan *left);
/*
 * What a command has left of the request, as a plan whose verdict is the command's. `last` is what
 * its last pass had left, or NULL. A command that is `withdrawing` succeeds if it was withdrawn.
 */
struct plan *report_request_outcome(struct arena *arena, const struct node_request *request,
                                    const struct plan *last, bool withdrawing);
/* Says that the request goes on without its command, and how to withdraw it. */
const char *report_request_stays(struct arena *arena, const char *program,
                                 const struct node_request *request);
