#include "engine/admin_actions.h"

#include <string.h>

#include "base/digest.h"
#include "engine/control.h"
#include "spec/json.h"
#include "store/status.h"

enum {
    LONGEST_REASON = 500,
};

int admin_check_reason(const char *reason, struct error *err)
{
    if (!reason || !reason[strspn(reason, " \t\r\n")]) {
        return fail(err, ERR_USAGE, "a pause needs a reason, for whoever finds it later");
    }
    if (strlen(reason) > LONGEST_REASON) {
        return fail(err, ERR_USAGE, "the reason is longer than %d bytes", LONGEST_REASON);
    }
    return 0;
}

/*
 * A spec that was loaded from the state folder comes with no commit. Use the one in its status,
 * which the pass would otherwise erase.
 */
static const char *recorded_revision(struct arena *arena, const struct run *run,
                                     const struct spec *spec)
{
    const char *digest = digest_hex(arena, spec_to_text(arena, spec));
    struct cluster_statuses statuses = { 0 };
    struct error reported_by_the_pass;
    if (status_list(arena, run->state_dir, NULL, &statuses, &reported_by_the_pass) < 0) {
        return NULL;
    }
    EACH (status, statuses) {
        if (text_equal(status->spec_digest, digest)) {
            return status->revision;
        }
    }
    return NULL;
}

struct plan *admin_resolve(struct arena *arena, const struct run *run, const struct spec *spec,
                           struct strings targets)
{
    struct run ours = *run;
    ours.commit.revision =
        run->commit.revision ? run->commit.revision : recorded_revision(arena, run, spec);
    struct plan *left = engine_resolve(arena, &ours, spec, targets);
    control_wakeup(run->state_dir, spec->name);
    return left;
}
