#include "spec/decode.h"

#include "spec/accounting.h"
#include "spec/addon_spec.h"
#include "spec/reservations.h"
#include "spec/secret_fields.h"
#include "spec/secret_files.h"
#include "spec/tables.h"
#include "spec/types.h"

static void start_at(struct decoder *decoder, const struct tree *tree)
{
    decoder->key = "the spec";
    EACH (entry, *tree) {
        /*
         * Report a missing key at this file's first key, not at a template's, which merging puts
         * first.
         */
        if (entry->at.file == tree->at.file && entry->at.line == tree->at.line) {
            decoder->at = entry->at;
            return;
        }
    }
    decoder->at = tree->at;
}

const char *spec_check_header(struct decoder *decoder, const struct tree *document)
{
    struct tree *header = tree_new(decoder->arena, TREE_MAP, document->at);
    for (const struct field *field = type_spec_header.fields; field->key; field++) {
        const struct tree_entry *entry = tree_find(document, field->key);
        if (entry) {
            tree_add(decoder->arena, header, *entry);
        }
    }
    struct spec spec = { 0 };
    start_at(decoder, document);
    record_read(decoder, &type_spec_header, header, &spec);
    const struct tree_entry *state = tree_find(document, "state");
    if (state && text_equal(spec.header.kind, "Template")) {
        diag_error(decoder->diags, state->at, "conflict", "a Template has no state");
        diag_hint(decoder->diags, "set it in each Cluster, so that one line never deletes several");
    }
    return spec.header.kind;
}

static void derive(struct arena *arena, struct settings written, const char *key, const char *value,
                   struct settings *globals)
{
    if (value && !settings_get(written, key)) {
        PUSH(arena, globals, (struct setting){ key, value });
    }
}

static void build_globals(struct arena *arena, struct spec *spec)
{
    struct settings *globals = &spec->conf.globals;
    bool has_gpus = false;
    EACH (set, spec->sets) {
        has_gpus |= set->type.gpus > 0;
    }
    derive(arena, spec->slurm_conf, "ClusterName", spec->name, globals);
    if (spec->platform->derive) {
        spec->platform->derive(arena, spec, globals);
    }
    derive(arena, spec->slurm_conf, "GresTypes", has_gpus ? "gpu" : NULL, globals);
    EACH (setting, spec->slurm_conf) {
        PUSH(arena, globals, *setting);
    }
}

static void report_limit(struct decoder *decoder, struct position at, int most, const char *what)
{
    diag_error(decoder->diags, at, "limit", "a cluster may have at most %d %s", most, what);
}

/* Reports a spec that would take too long to check or plan. It needs the nodes. */
static bool is_within_limits(struct decoder *decoder, const struct spec *spec)
{
    size_t items = spec->users.len + spec->volumes.len;
    if (spec->partitions.len > MAX_SPEC_PARTITIONS) {
        report_limit(decoder, KEY_AT(spec->tree, "partitions"), MAX_SPEC_PARTITIONS, "partitions");
    } else if (spec->slurm_conf.len > MAX_SLURM_CONF_LINES) {
        report_limit(decoder, KEY_AT(spec->tree, "slurmConf"), MAX_SLURM_CONF_LINES,
                     "lines in slurmConf");
    } else if (items * spec->conf.nodes.len > MAX_NODE_ITEMS) {
        diag_error(
            decoder->diags, KEY_AT(spec->tree, spec->users.len ? "users" : "volumes"), "limit",
            "%zu users and volumes on each of %zu nodes are more than the limit of %d in all",
            items, spec->conf.nodes.len, MAX_NODE_ITEMS);
        diag_hint(decoder->diags, "keep so many users in a directory service such as LDAP");
    } else {
        return true;
    }
    return false;
}

static void validate_addons(struct decoder *decoder, const struct spec *spec)
{
    EACH (addon, spec->platform->addons) {
        const char *key = (*addon)->key;
        if (spec->state == SPEC_PRESENT && spec_addon_block(spec, key) &&
            tree_get(spec->tree, key)->kind == TREE_MAP) {
            (*addon)->validate(decoder->arena, spec, decoder->diags);
        }
    }
}

struct spec *spec_decode(struct decoder *decoder, const struct tree *tree)
{
    struct arena *arena = decoder->arena;
    struct spec *spec = NEW(arena, struct spec);
    SCOPED_ARENA(scratch);
    const struct type *type = spec_type_with_addons(scratch, decoder->platforms[0]);
    record_unset(arena, type, spec);
    spec->tree = tree;
    spec->file = tree->at.file->name;

    /* Other keys depend on these two, wherever in the file they stand. */
    spec->platform = decoder->platform = platform_of(decoder->platforms, tree);
    const char *version = tree_text(tree, "slurmVersion");
    if (version) {
        type_slurm_version.parse(arena, &type_slurm_version, version, &decoder->slurm_version);
    }
    start_at(decoder, tree);
    record_read(decoder, type, tree, spec);
    if (decoder->partial || !spec->platform) {
        return spec;
    }

    EACH (volume, spec->volumes) {
        volume->source = text_or(volume->source, volume->name);
        spec->homes = volume->homes ? volume->mount : spec->homes;
    }
    if (spec->platform->features & FEATURE_SLURM) {
        struct node_index nodes = spec_build_nodes(decoder, spec);
        if (!is_within_limits(decoder, spec)) {
            return spec;
        }
        spec->sets_by_node = nodes.sets_by_node;
        build_globals(arena, spec);
        spec_build_partitions(decoder, spec, &nodes);
        spec_build_reservations(decoder, spec, &nodes);
    }
    spec_build_accounting(decoder, spec);
    spec_read_secret_files(decoder, spec);
    spec_check_rules(decoder, spec);
    validate_addons(decoder, spec);
    spec_check_sealed(decoder, spec);
    if (spec->platform->validate) {
        spec->platform->validate(arena, spec, decoder->diags);
    }
    return spec;
}
