#include "service/http/page_modules.h"

#include "base/embed.h"

EMBED(actions_js, "reconciler/service/page/js/actions.js");
EMBED(api_js, "reconciler/service/page/js/api.js");
EMBED(cluster_js, "reconciler/service/page/js/cluster.js");
EMBED(command_js, "reconciler/service/page/js/command.js");
EMBED(conditions_js, "reconciler/service/page/js/conditions.js");
EMBED(dialog_js, "reconciler/service/page/js/dialog.js");
EMBED(dom_js, "reconciler/service/page/js/dom.js");
EMBED(fleet_js, "reconciler/service/page/js/fleet.js");
EMBED(format_js, "reconciler/service/page/js/format.js");
EMBED(frame_js, "reconciler/service/page/js/frame.js");
EMBED(freshness_js, "reconciler/service/page/js/freshness.js");
EMBED(load_js, "reconciler/service/page/js/load.js");
EMBED(nodes_js, "reconciler/service/page/js/nodes.js");
EMBED(parts_js, "reconciler/service/page/js/parts.js");
EMBED(plan_js, "reconciler/service/page/js/plan.js");
EMBED(requests_js, "reconciler/service/page/js/requests.js");
EMBED(state_js, "reconciler/service/page/js/state.js");
EMBED(timeline_js, "reconciler/service/page/js/timeline.js");

static const struct {
    const char *path, *text;
} modules[] = {
    { "/js/actions.js", actions_js },
    { "/js/api.js", api_js },
    { "/js/cluster.js", cluster_js },
    { "/js/command.js", command_js },
    { "/js/conditions.js", conditions_js },
    { "/js/dialog.js", dialog_js },
    { "/js/dom.js", dom_js },
    { "/js/fleet.js", fleet_js },
    { "/js/format.js", format_js },
    { "/js/frame.js", frame_js },
    { "/js/freshness.js", freshness_js },
    { "/js/load.js", load_js },
    { "/js/nodes.js", nodes_js },
    { "/js/parts.js", parts_js },
    { "/js/plan.js", plan_js },
    { "/js/requests.js", requests_js },
    { "/js/state.js", state_js },
    { "/js/timeline.js", timeline_js },
};

const char *page_module_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        if (text_equal(modules[i].path, path)) {
            return modules[i].text;
        }
    }
    return NULL;
}
