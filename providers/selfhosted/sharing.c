#include "selfhosted/sharing.h"

#include <string.h>

#include "selfhosted/connection.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"

enum {
    FIRST_TO_SHARE_BY_DEFAULT = 2311
};

static bool partition_is_exclusive(const struct conf_partition *partition)
{
    const struct settings settings = partition->settings;
    const char *sharing =
        text_or(settings_get(settings, "OverSubscribe"), settings_get(settings, "Shared"));
    const char *exclusive = text_or(settings_get(settings, "Exclusive"), "NO");
    return text_equal_nocase(sharing, "EXCLUSIVE") ||
           !(text_equal_nocase(exclusive, "NO") || text_equal_nocase(exclusive, "NONE")) ||
           slurm_is_yes(settings_get(settings, "ExclusiveUser")) ||
           slurm_is_yes(settings_get(settings, "ExclusiveTopo"));
}

/* A filter that so much as mentions the option may set it for every job. */
static bool filter_may_force_it(struct named_texts files)
{
    const char *job_submit = text_or(named_text_find(files, "job_submit.lua"), "");
    return strstr(job_submit, "shared") || strstr(job_submit, "oversubscribe") ||
           strstr(text_or(named_text_find(files, "cli_filter.lua"), ""), "exclusive");
}

static bool is_in_exclusive_partition(const struct conf *conf, const char *node)
{
    bool exclusive = false;
    EACH (partition, conf->partitions) {
        exclusive |= partition_is_exclusive(partition) && hostlist_has(partition->nodes, node);
    }
    return exclusive;
}

bool sharing_is_exclusive(const struct connection *connection, const struct state *observed,
                          const char *node)
{
    const struct live_node *live = state_live_node(observed, node);
    int64_t used = live_node_number(live, "CPUAlloc", 0);
    bool partly_used = used > 0 && used < live_node_number(live, "CPUEfctv", 0);
    const char *select = settings_get(observed->conf.globals, "SelectType");
    bool by_plugin = select ? text_ends_with(select, "linear")
                            : observed->slurm_version < FIRST_TO_SHARE_BY_DEFAULT;
    /* The spec's partitions count too, since its scripts are written for them. */
    return by_plugin || is_in_exclusive_partition(&observed->conf, node) ||
           is_in_exclusive_partition(&connection->spec->conf, node) ||
           (!partly_used && filter_may_force_it(connection->snapshot->on_disk));
}

bool sharing_forbids_prolog(const struct connection *connection, const struct state *observed,
                            const char *node)
{
    const struct live_node *live = state_live_node(observed, node);
    return live && live->flags & NODE_BUSY && sharing_is_exclusive(connection, observed, node);
}

bool sharing_has_owner(const struct live_node *live)
{
    return live && (!text_equal(text_or(settings_get(live->reported, "Owner"), "N/A"), "N/A") ||
                    !text_equal(text_or(settings_get(live->reported, "MCS_label"), "N/A"), "N/A"));
}
