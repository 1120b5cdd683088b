#include "capture/find.h"

#include "capture/accounting.h"
#include "capture/items.h"
#include "capture/nodes.h"
#include "capture/reservations.h"
#include "plan/nodes.h"
#include "slurm/redact.h"
#include "yaml/encoding.h"

static void find_setting(struct capture *capture, const struct step *step)
{
    struct spec_change *change = change_begin(capture, step);
    const char *key = step->target;
    const struct settings seen = capture->seen->conf.globals;
    if (setting_is_unapplied(KEY_GLOBAL, key, capture->applied->conf.globals,
                             capture->written->conf.globals, seen)) {
        change->problem = NOT_APPLIED;
        return;
    }
    change_put_setting(capture, change, PATH("slurmConf"), KEY_GLOBAL, key,
                       settings_get_lines(capture->arena, seen, key));
}

/* Partitions */

/* Whole sets by their names, so that the partition goes on following them. */
static const char *nodes_text(const struct capture *capture, const struct conf_partition *partition,
                              struct strings nodes)
{
    struct arena *arena = capture->arena;
    if (partition->nodes_text &&
        conf_text_means_nodes(&capture->seen->conf, partition->nodes_text, partition->nodes)) {
        return partition->nodes_text;
    }
    struct strings words = { 0 };
    EACH (set, capture->spec->sets) {
        if (set->tree != capture->spec->tree && set->nodes.len &&
            !nodes_without(arena, set->nodes, nodes).len) {
            struct strings members = strings_copy(arena, set->nodes);
            hostlist_sort(&members);
            nodes = nodes_without(arena, nodes, members);
            PUSH(arena, &words, set->name);
        }
    }
    if (nodes.len) {
        PUSH(arena, &words, hostlist_fold(arena, nodes));
    }
    return strings_join(arena, words, ",");
}

/* The nodes that the cluster has in it, and those that the spec is yet to add to the cluster. */
static struct strings members_of(const struct capture *capture, const struct conf_partition *seen,
                                 const struct conf_partition *desired)
{
    struct strings nodes = { 0 };
    EACH (node, seen->nodes) {
        if (!capture->desired->conf.nodes.len || state_node(capture->desired, *node)) {
            PUSH(capture->arena, &nodes, *node);
        }
    }
    for (size_t i = 0; desired && i < desired->nodes.len; i++) {
        const char *node = desired->nodes.items[i];
        if (state_node(capture->desired, node) && !state_node(capture->seen, node)) {
            PUSH(capture->arena, &nodes, node);
        }
    }
    hostlist_sort(&nodes);
    return nodes;
}

/* Its keys as Slurm runs it: the State is not part of what a provider lays over the file. */
static struct settings running_settings(const struct capture *capture,
                                        const struct conf_partition *seen)
{
    const struct live_partition *live = state_live_partition(capture->seen, seen->name);
    return live ? settings_with(capture->arena, seen->settings, "State",
                                text_equal(live->state, "UP") ? NULL : live->state)
                : seen->settings;
}

/* Priority sets two keys and wins over both, so it must give way to them. */
static bool replace_priority(struct capture *capture, struct spec_change *change,
                             struct strings path, struct settings seen)
{
    const struct tree *written = change_find(capture->spec, path);
    if (!written) {
        return false;
    }
    const struct position one = KEY_AT(written, "PriorityTier");
    const struct position other = KEY_AT(written, "PriorityJobFactor");
    if (!tree_get(written, "PriorityTier") || !tree_get(written, "PriorityJobFactor") ||
        one.file != other.file || one.line != other.line || one.column != other.column) {
        return false;
    }
    change_put(capture, change, change_path_to(capture->arena, path, "PriorityTier"), NULL);
    for (const char *const *key = ARGV("PriorityJobFactor", "PriorityTier"); *key; key++) {
        PUSH(capture->arena, change,
             { change_path_to(capture->arena, path, *key),
               change_scalar(capture->arena, text_or(settings_get(seen, *key), "1")),
               .is_new = true });
    }
    return true;
}

static void find_partition_keys(struct capture *capture, const struct step *step,
                                const struct conf_partition *seen,
                                const struct conf_partition *desired)
{
    struct arena *arena = capture->arena;
    const struct strings path = PATH("partitions", step->target);
    const struct conf_partition *applied = state_partition(capture->applied, step->target);
    const struct conf_partition *written = state_partition(capture->written, step->target);
    const struct settings running = running_settings(capture, seen);
    const struct strings keys =
        settings_differences(arena, KEY_PARTITION, running, desired->settings);
    bool priority_replaced = false;
    EACH (key, keys) {
        bool is_priority = text_after(*key, "Priority");
        /* An admin's closing of a partition is no drift, unless the spec names a State. */
        if ((text_equal(*key, "State") && !settings_get(desired->settings, "State")) ||
            (is_priority && priority_replaced)) {
            continue;
        }
        struct spec_change *change = change_begin(capture, step);
        if (applied && written &&
            setting_is_unapplied(KEY_PARTITION, *key, applied->settings, written->settings,
                                 running)) {
            change->problem = NOT_APPLIED;
        } else if (is_priority && replace_priority(capture, change, path, running)) {
            priority_replaced = true;
        } else {
            change_put_setting(capture, change, path, KEY_PARTITION, *key,
                               settings_get(running, *key));
        }
    }
    const struct strings members = members_of(capture, seen, desired);
    if (strings_equal(members, desired->nodes)) {
        return;
    }
    struct spec_change *change = change_begin(capture, step);
    if (applied && written && !strings_equal(applied->nodes, written->nodes) &&
        strings_equal(applied->nodes, seen->nodes)) {
        change->problem = NOT_APPLIED;
    } else {
        change_put_text(capture, change, change_path_to(arena, path, "Nodes"),
                        nodes_text(capture, seen, members));
    }
}

static void find_partition(struct capture *capture, const struct step *step)
{
    struct arena *arena = capture->arena;
    const struct conf_partition *seen = state_partition(capture->seen, step->target);
    const struct conf_partition *desired = state_partition(capture->desired, step->target);
    if (strings_contain(capture->seen->seen->deleted_partitions, step->target)) {
        return;
    }
    if (seen && desired) {
        find_partition_keys(capture, step, seen, desired);
        return;
    }
    struct spec_change *change = change_begin(capture, step);
    bool was_applied = state_partition(capture->applied, step->target);
    bool is_written = state_partition(capture->written, step->target);
    if ((was_applied != is_written && was_applied == (seen != NULL)) ||
        (seen && seen->mark == MARK_CLOSING)) {
        change->problem = NOT_APPLIED;
        return;
    }
    struct settings keys = { 0 };
    if (seen) {
        PUSH(arena, &keys, { "nodes", nodes_text(capture, seen, members_of(capture, seen, NULL)) });
        EACH (setting, seen->settings) {
            PUSH(arena, &keys, *setting);
        }
    }
    change_put(capture, change, PATH("partitions", step->target),
               seen ? change_map(arena, keys) : NULL);
}

static void find_unloaded(struct capture *capture, const struct step *step)
{
    const struct strings deleted = capture->seen->seen->deleted_partitions;
    EACH (name, deleted) {
        change_put(capture, change_begin(capture, step), PATH("partitions", *name), NULL);
    }
    if (!deleted.len) {
        change_begin(capture, step)->problem =
            "make the file and the running Slurm agree, and then capture again";
    }
}

/* Files */

/* Why this text of the controller's must stay out of the repository, or NULL. */
static const char *why_not_for_git(struct arena *arena, const char *name, const char *text,
                                   const char *in_spec)
{
    struct diags diags = { .arena = arena };
    struct text_file file = { .name = name, .arena = arena };
    if (!encoding_decode(&file, text_dup(arena, text), strlen(text), &diags)) {
        return "it is not UTF-8 text";
    }
    const struct strings known = redact_text(arena, text_or(in_spec, "")).cut;
    const struct strings secrets = redact_text(arena, text).cut;
    bool holds_secret = redact_whole_file(name);
    EACH (line, secrets) {
        holds_secret |= !strings_contain(known, *line);
    }
    return holds_secret ? "it seems to hold a secret, where `plan` shows " REDACTED
                          ": seal it, or copy it yourself"
                        : NULL;
}

static void find_file(struct capture *capture, const struct step *step)
{
    struct arena *arena = capture->arena;
    struct spec_change *change = change_begin(capture, step);
    const char *id = step->old_item ? step->old_item->id : step->new_item->id;
    const char *text = state_file_text(capture->seen, id);
    const char *last = state_file_text(capture->applied, id);
    const char *script = text_after(step->target, "scripts.");
    const struct strings path = script ? PATH("scripts", script) : PATH("files", id);
    const char *in_spec = script ? named_text_find(capture->spec->scripts, script)
                                 : named_text_find(capture->spec->files, id);
    if (text_equal(text, last) && !text_equal(last, state_file_text(capture->written, id))) {
        change->problem = NOT_APPLIED;
    } else if (!text_equal(in_spec, state_file_text(capture->desired, id)) ||
               named_text_find(capture->spec->sealed_files, id)) {
        change->problem = "the spec does not have this file's text";
    } else if (!text) {
        change_put(capture, change, path, NULL);
    } else if (!(change->problem = why_not_for_git(arena, id, text, in_spec))) {
        text = encoding_fix_line_ends(arena, text);
        if (text_equal(text, in_spec) ||
            (script && text_equal(strf(arena, DEFAULT_SHEBANG "%s", text), in_spec))) {
            change->problem = "only line ends or the #! line differ, which `apply` puts right";
        } else {
            PUSH(arena, change, { path, change_scalar(arena, text), .is_text = true });
        }
    }
}

void capture_find_changes(struct capture *capture, const struct plan *plan)
{
    capture_find_nodes(capture, plan);
    capture_find_accounting(capture, plan);
    capture_find_items(capture, plan);
    EACH (step, plan->steps) {
        if (step->subject == SUBJECT_SETTING) {
            find_setting(capture, step);
        } else if (step->subject == SUBJECT_PARTITION) {
            find_partition(capture, step);
        } else if (step->subject == SUBJECT_FILE) {
            find_file(capture, step);
        } else if (step->subject == SUBJECT_RESERVATION) {
            capture_find_reservation(capture, step);
        } else if (step->subject == SUBJECT_CONTROLLER && step->op == OP_RECONFIGURE) {
            find_unloaded(capture, step);
        } else if (step->subject == SUBJECT_SECRET) {
            change_begin(capture, step)->problem =
                "sconverge never reads a secret file: seal its new text with `sconverge seal`";
        }
    }
}
