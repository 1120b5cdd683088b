#include "report/review.h"

bool review_concerns(const struct plan *plan)
{
    return plan->steps.len || plan->notes.len || plan->errors.len;
}

void report_review(struct page *page, const struct review *review)
{
    EACH (note, review->notes) {
        page_paragraph(page, 0, INK_YELLOW, "note:", *note);
    }
    EACH (plan, review->plans) {
        report_compared_plan(page, *plan);
    }
}
