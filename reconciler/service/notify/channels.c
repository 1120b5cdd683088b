#include "service/notify/channels.h"

bool notify_pass_is_current(const struct notify_context *context,
                            const struct cluster_status *status)
{
    const struct desired_spec *found = map_get(&context->desired, status->plan->name);
    const char *desired = found ? found->digest : NULL;
    const struct fleet_member *member = fleet_find(&context->service->fleet, status->plan->name);
    return desired && (text_equal(desired, status->spec_digest) ||
                       (member && *member->unrecorded && text_equal(desired, member->digest)));
}

const char *hold_awaits(enum hold_reason reason)
{
    static const char *const words[] = {
        [HOLD_NONE] = "its turn",
        [HOLD_JOBS] = "jobs",
        [HOLD_WINDOW] = "a window",
        [HOLD_APPROVAL] = "approval",
        [HOLD_MANUAL] = "a manual step",
        [HOLD_PAUSED] = "the end of a pause",
        [HOLD_UNREACHABLE] = "a host that does not answer",
        [HOLD_PROVIDER] = "the provider",
        [HOLD_SOAK] = "the soak of its canary",
        [HOLD_AFTER] = "another cluster to run it",
        [HOLD_BEHIND] = "a commit that includes the cluster's last change",
    };
    return words[reason];
}
