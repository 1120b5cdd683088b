#include "plan/job_rules.h"

#include "slurm/value.h"

const char *side_global(const struct side *side, const char *key)
{
    return settings_get(side->state->conf.globals, key);
}

const char *side_inherited(const struct side *side, const struct conf_partition *partition,
                           const char *key)
{
    return text_or(partition ? settings_get(partition->settings, key) : NULL,
                   side_global(side, key));
}

int64_t job_limit(const char *value, int64_t unset)
{
    uint64_t number = 0;
    if (!value || !slurm_number_parse(value, &number)) {
        return unset;
    }
    return number > INT64_MAX ? INT64_MAX : (int64_t)number;
}

int64_t job_least_seconds(const struct job *job)
{
    return job->min_limit_seconds ? job->min_limit_seconds : job->limit_seconds;
}

bool side_enforces(struct arena *arena, const struct side *side, const char *what)
{
    static const struct {
        const char *word, *implies;
    } words[] = {
        { "1", "associations" },
        { "2", "associations,limits" },
        { "associations", "associations" },
        { "limits", "associations,limits" },
        { "safe", "associations,limits,safe" },
        { "qos", "associations,qos" },
        { "wckeys", "associations,wckeys" },
        { "all", "associations,limits,qos,safe,wckeys" },
    };
    const char *value = side_global(side, "AccountingStorageEnforce");
    for (size_t i = 0; value && i < COUNT_OF(words); i++) {
        if (slurm_option_get(arena, value, words[i].word) &&
            slurm_option_get(arena, words[i].implies, what)) {
            return true;
        }
    }
    return false;
}
