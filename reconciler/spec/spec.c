#include "spec/spec.h"

#include "spec/tables.h"

const char *named_text_find(struct named_texts texts, const char *name)
{
    EACH (text, texts) {
        if (text_equal(text->name, name)) {
            return text->text;
        }
    }
    return NULL;
}

const struct node_set *spec_find_set(const struct spec *spec, const char *name)
{
    EACH (set, spec->sets) {
        if (text_equal(set->name, name)) {
            return set;
        }
    }
    return NULL;
}

const struct tree *node_set_holder(const struct spec *spec, const struct node_set *set,
                                   const char *key)
{
    return tree_get(set->tree, key) ? set->tree : spec->tree;
}

const char *script_slurm_key(const char *script)
{
    static const struct named_text keys[] = {
        { "prolog", "Prolog" },
        { "epilog", "Epilog" },
        { "taskProlog", "TaskProlog" },
        { "taskEpilog", "TaskEpilog" },
        { "controllerProlog", "PrologSlurmctld" },
        { "controllerEpilog", "EpilogSlurmctld" },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (text_equal(keys[i].name, script)) {
            return keys[i].text;
        }
    }
    return NULL;
}

const char *impact_name(enum impact impact)
{
    return type_impact.words[impact];
}

const char *job_policy_name(enum job_policy jobs)
{
    return type_job_policy.words[jobs];
}
