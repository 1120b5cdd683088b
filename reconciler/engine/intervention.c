#include "engine/intervention.h"

#include <string.h>

#include "base/clock.h"
#include "engine/control.h"

enum {
    LONGEST_REASON = 500,
    LOCK_WAIT_MS = 30 * 1000,
    LOCK_POLL_MS = 100,
};

int intervention_check_reason(const char *reason, struct error *err)
{
    if (!reason || !reason[strspn(reason, " \t\r\n")]) {
        return fail(err, ERR_USAGE, "a pause needs a reason, for whoever finds it later");
    }
    if (strlen(reason) > LONGEST_REASON) {
        return fail(err, ERR_USAGE, "the reason is longer than %d bytes", LONGEST_REASON);
    }
    return 0;
}

static bool was_locked_out(const struct plan *plan)
{
    return plan->errors.len && text_after(plan->errors.items[0], "locked by ");
}

struct plan *intervention_resolve(struct arena *arena, const struct run *run,
                                  const struct spec *spec, struct strings targets)
{
    int64_t deadline_ms = clock_monotonic_ms() + LOCK_WAIT_MS;
    struct plan *left = engine_resolve(arena, run, spec, targets);
    while (was_locked_out(left) && clock_monotonic_ms() < deadline_ms) {
        clock_sleep_ms(LOCK_POLL_MS);
        left = engine_resolve(arena, run, spec, targets);
    }
    control_nudge(run->state_dir, spec->name);
    return left;
}
