#include "gcp/login_call.h"

#include "base/embed.h"

EMBED(login_mounts_sh, "providers/gcp/scripts/login_mounts.sh");
EMBED(partitions_sh, "providers/gcp/scripts/partitions.sh");
EMBED(vms_sh, "providers/gcp/scripts/vms.sh");

static struct reply run(const struct gcp *gcp, struct arena *arena, const char *const *words,
                        struct strings more)
{
    struct connection *connection = login_node_connection(gcp->login, NULL);
    struct script script = script_new(arena, connection_controller(connection), TOPIC_NODES);
    buf_printf(&script.body, "%s%s%s", login_mounts_sh, partitions_sh, vms_sh);
    script_call_with(&script, words, more);
    return remote_run(connection, arena, script);
}

struct reply login_call(const struct gcp *gcp, struct arena *arena, const char *const *words)
{
    return run(gcp, arena, words, (struct strings){ 0 });
}

struct outcome login_change(const struct gcp *gcp, struct arena *arena, const char *const *words,
                            struct strings more)
{
    const struct reply reply = run(gcp, arena, words, more);
    return reply_outcome(arena, &reply);
}
