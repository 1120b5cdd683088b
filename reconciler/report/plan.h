/* Plans, for a person. Times of day are in this machine's time zone. */
#pragma once

#include "plan/plan.h"
#include "report/layout.h"

struct plans {
    VEC(struct plan *);
};

/* What would change, what is in the way, and how to approve what needs it. */
void report_plan(struct page *page, const struct plan *plan);
/* What converging has left: one closing line, then what is still held and what to do about it. */
void report_outcome(struct page *page, const struct plan *plan);
