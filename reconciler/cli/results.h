/* How plan, apply and sync end: the plans on stdout, and the exit status. */
#pragma once

#include "cli/selection.h"

typedef void plan_printer(struct page *page, const struct plan *plan);

/* A live plan for each valid cluster. */
struct plans results_plan(const struct call *call, const struct selection *selection);
/* Converges these clusters, and appends what is left to do. */
void results_converge(const struct call *call, struct spec_refs specs, struct plans *left);

/* As text, and the selection's invalid clusters after them. */
void results_show(const struct call *call, const struct selection *selection, struct plans plans,
                  plan_printer *print, FILE *stream);
/* On stdout, in the format that was asked for. Returns the worst status among them. */
enum status results_finish(const struct call *call, const struct selection *selection,
                           struct plans plans, plan_printer *print);
