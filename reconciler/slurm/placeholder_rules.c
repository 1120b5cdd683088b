#include "slurm/placeholder_rules.h"

#include "slurm/timelimit.h"
#include "slurm/value.h"

enum {
    DEFAULT_BF_WINDOW_MINUTES = 24 * 60
};

int64_t scheduler_parameter(struct settings globals, const char *name, int64_t fallback)
{
    SCOPED_ARENA(scratch);
    const char *options = settings_get(globals, "SchedulerParameters");
    int64_t value = 0;
    return text_to_int(slurm_option_get(scratch, options, name), &value) ? value : fallback;
}

const char *placeholder_ruled_out(struct arena *arena, struct settings globals,
                                  int64_t wait_seconds, size_t others)
{
    /* Its tier, its QOS or its priority alone could preempt a user's job, and the reverse. */
    const char *preempt = text_or(settings_get(globals, "PreemptType"), "none");
    if (!text_ends_with(text_lower(arena, preempt), "none") ||
        slurm_option_get(arena, settings_get(globals, "PreemptMode"), "GANG")) {
        return "preemption is on";
    }
    if (!text_ends_with(text_or(settings_get(globals, "SchedulerType"), "backfill"), "backfill") ||
        scheduler_parameter(globals, "bf_interval", 0) < 0) {
        return "the backfill scheduler is off";
    }
    if (scheduler_parameter(globals, "bf_min_age_reserve", 0) > 0) {
        return "bf_min_age_reserve is set";
    }
    for (const char *const *name =
             ARGV("bf_max_job_user", "bf_max_job_user_part", "bf_max_job_assoc", "bf_max_job_part",
                  "bf_job_part_count_reserve");
         *name; name++) {
        int64_t most = scheduler_parameter(globals, *name, 0);
        if (most > 0 && (int64_t)others >= most) {
            return strf(arena, "%s allows no more placeholder jobs", *name);
        }
    }
    if (wait_seconds / 60 >= scheduler_parameter(globals, "bf_window", DEFAULT_BF_WINDOW_MINUTES)) {
        return "jobs run there beyond bf_window";
    }
    return NULL;
}

/* The key that keeps the placeholder out, or NULL. */
static const char *refusing_key(struct settings settings, struct settings globals,
                                int64_t limit_seconds)
{
    uint64_t number = 0;
    int64_t seconds = 0;
    if (timelimit_parse(settings_get(settings, "MaxTime"), &seconds) && seconds < limit_seconds) {
        return "MaxTime";
    }
    if (slurm_number_parse(settings_get(settings, "MinNodes"), &number) && number > 1) {
        return "MinNodes";
    }
    if (slurm_number_parse(settings_get(settings, "MaxCPUsPerNode"), &number) &&
        number != SLURM_NUMBER_UNLIMITED) {
        return "MaxCPUsPerNode";
    }
    if (slurm_is_yes(text_or(settings_get(settings, "DisableRootJobs"),
                             settings_get(globals, "DisableRootJobs")))) {
        return "DisableRootJobs";
    }
    if (slurm_is_yes(settings_get(settings, "ReqResv"))) {
        return "ReqResv";
    }
    /* Root is not exempt from these. */
    for (const char *const *key = ARGV("AllowAccounts", "AllowQos"); *key; key++) {
        if (!text_equal_nocase(text_or(settings_get(settings, *key), "ALL"), "ALL")) {
            return *key;
        }
    }
    return NULL;
}

const char *placeholder_refused_by(struct arena *arena, const struct conf_partition *partition,
                                   struct settings globals, int64_t limit_seconds)
{
    const char *key = refusing_key(partition->settings, globals, limit_seconds);
    return key ? strf(arena, "%s of partition %s allows no placeholder job", key, partition->name)
               : NULL;
}

const char *placeholder_shared_by(struct arena *arena, const struct conf_partition *partition)
{
    const char *sharing = text_or(settings_get(partition->settings, "OverSubscribe"),
                                  text_or(settings_get(partition->settings, "Shared"), ""));
    return text_after(text_lower(arena, sharing), "force")
               ? strf(arena, "partition %s has OverSubscribe=FORCE", partition->name)
               : NULL;
}

uint64_t partition_tier(const struct conf_partition *partition)
{
    uint64_t tier = 0;
    const char *text = text_or(settings_get(partition->settings, "PriorityTier"),
                               settings_get(partition->settings, "Priority"));
    return slurm_number_parse(text, &tier) ? tier : 1;
}
