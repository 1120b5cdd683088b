/*
 * Records in the requests what their operations do. Each record is written before the journal's, so
 * a kill between the two never makes a later pass restart a node that has been restarted.
 */
#pragma once

#include "engine/session.h"

/*
 * Before an operation of `session->acting` starts. Sets *wanted to false if that request has been
 * withdrawn since the round began.
 */
MUST_CHECK int request_progress_start(struct session *session, const struct journal_entry *entry,
                                      bool *wanted, struct error *err);
/* For each outcome of any operation, whichever process started it. */
MUST_CHECK int request_progress_settle(struct session *session, const struct journal_entry *entry,
                                       const struct outcome *outcome, struct error *err);
