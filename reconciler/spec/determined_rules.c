/* The `determined` block against its cluster. */
#include "spec/determined.h"

void determined_check_cluster(struct arena *arena, const struct spec *spec,
                              const struct determined_facts *facts, struct diags *diags)
{
    const struct tree *manager = tree_get(spec->determined.master, "resource_manager");
    const struct tree *overrides = tree_get(manager, "partition_overrides");
    if (!facts->conf || !overrides || overrides->kind != TREE_MAP) {
        return;
    }
    struct strings names = { 0 };
    EACH (partition, facts->conf->partitions) {
        PUSH(arena, &names, partition->name);
    }
    EACH (entry, *overrides) {
        if (!strings_contain(names, entry->key)) {
            diag_error(diags, entry->at, "unknown-partition", "the cluster has no partition \"%s\"",
                       entry->key);
            diag_suggest(diags, names, entry->key);
        }
    }
}
