/* The history, written to a stream a page at a time. Times in text are in this machine's zone. */
#pragma once

#include <stdio.h>

#include "store/history.h"

struct history_report {
    FILE *stream;
    bool json;
    size_t count; /* of the events that it has written */
};

/* In text, it writes nothing if there is no event. */
MUST_CHECK int report_history(struct history_report *report, struct history_source source,
                              const struct history_query *query, struct error *err);
