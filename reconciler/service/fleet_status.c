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

int fleet_status_select(struct arena *arena, const struct service *service,
                        const struct selector *selector, struct fleet_status *out,
                        struct error *err)
{
    if (fleet_status_read(arena, service, out, err) < 0) {
        err->kind = ERR_SYSTEM;
        return -1;
    }
    const struct cluster_statuses all = out->clusters;
    const struct strings names = status_names(arena, all);
    const char *known = text_or(strings_join(arena, names, ", "), "none");
    out->clusters = (struct cluster_statuses){ 0 };
    EACH (status, all) {
        if (selector_matches(selector, status->plan->name, status->labels)) {
            PUSH(arena, &out->clusters, *status);
        }
    }
    EACH (name, selector->names) {
        if (!strings_contain(names, *name)) {
            return fail(err, ERR_NOT_FOUND, "no cluster is named \"%s\"; this service has %s",
                        *name, known);
        }
    }
    if (selector->labels.len && !out->clusters.len) {
        return fail(err, ERR_NOT_FOUND, "no cluster matches the selector %s; this service has %s",
                    strings_join(arena, selector->labels, ","), known);
    }
    return 0;
}
