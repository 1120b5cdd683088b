#include "service/fleet_status.h"

int fleet_status_read(struct arena *arena, const struct service *service, struct fleet_status *out,
                      struct error *err)
{
    const struct service_settings *settings = service->settings;
    SCOPED_STORE *store = NULL;
    struct cluster_statuses all = { 0 };
    *out = (struct fleet_status){ 0 };
    if (store_open(settings->run.state_dir, true, &store, err) < 0 ||
        origin_load(store, arena, settings->origin, &out->origin, err) < 0 ||
        status_list(arena, settings->run.state_dir, settings->origin, &all, err) < 0) {
        return -1;
    }
    /* On a full disk the fetch cannot record its error or time, so use the supervisor's. */
    if (service->fetch_failing && !service->others_fetch && !out->origin.problem) {
        out->origin.problem = service->fetch_problem;
    }
    if (service->fetched > out->origin.fetched) {
        out->origin.fetched = service->fetched;
    }
    EACH (status, all) {
        struct plan *plan = status->plan;
        if (!text_equal(status->origin, settings->origin) ||
            !selector_matches(&settings->selector, plan->name, status->labels)) {
            continue;
        }
        const struct fleet_member *member = fleet_find(&service->fleet, plan->name);
        if (member && *member->unrecorded && !plan->errors.len) {
            plan_add_error(arena, plan, member->unrecorded);
        }
        PUSH(arena, &out->clusters, *status);
    }
    return 0;
}
