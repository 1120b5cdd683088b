#include "plan/explain.h"

#include <string.h>

#include "plan/accounting_step.h"
#include "slurm/hostlist.h"
#include "slurm/redact.h"
#include "source/unified_diff.h"

/* Diffs */

static bool is_sealed(const struct state *state, const char *name)
{
    return state && state->spec && named_text_find(state->spec->sealed_files, name);
}

/* Where a provider keeps only a digest of a file, the item's value has no line end. */
static bool has_lines(const struct item *item)
{
    return item && strchr(item->value, '\n');
}

static const char *file_diff(struct arena *arena, const struct plan *plan, const struct step *step)
{
    const struct item *old = step->old_item;
    const struct item *new = step->new_item;
    if (!has_lines(old) && !has_lines(new)) {
        return NULL;
    }
    /* When a plain file comes to be sealed, the step that removes it would show the secret. */
    const char *name = new ? new->id : old->id;
    if (redact_whole_file(name) || is_sealed(plan->from, name) || is_sealed(plan->to, name)) {
        return NULL;
    }
    return unified_diff(arena, step->target, old ? old->value : NULL, new ? new->value : NULL);
}

/* No key of these files takes a secret. */
static bool is_harmless(const struct step *step, const char *line)
{
    return text_starts_with_any(step->target, ARGV("cgroup.conf", "gres.conf", "topology.conf")) &&
           text_ends_with(step->target, ".conf") && strchr(line, '=') && !strchr(line, '#');
}

static const char *without_live_lines(struct arena *arena, const struct step *step,
                                      bool keep_harmless)
{
    const struct strings lines = strings_split(arena, step->diff, "\n");
    struct buf out = { .arena = arena };
    EACH (line, lines) {
        /* The first line is "--- a/NAME". */
        bool is_removed = line != lines.items && **line == '-';
        bool hidden = is_removed && !(keep_harmless && is_harmless(step, *line));
        buf_printf(&out, "%s\n", hidden ? "-" REDACTED : *line);
    }
    return text_or(buf_text(&out), NULL);
}

void explain_hide_live_lines(struct arena *arena, struct plan *plan)
{
    EACH (step, plan->steps) {
        step->diff = without_live_lines(arena, step, false);
    }
}

const char *explain_diff_to_keep(struct arena *arena, const struct step *step)
{
    return without_live_lines(arena, step, true);
}

/* Root */

/* Groups whose members can become root on common distributions. */
static bool group_gives_root(const char *group)
{
    const char *const *groups =
        ARGV("root", "wheel", "admin", "docker", "lxd", "incus-admin", "disk");
    return words_contain(groups, group) || strstr(group, "sudo");
}

/* Does `new` have the key, and `old` not? A NULL `new` has every key. */
static bool gains_key(const struct item *old, const struct item *new, const struct ssh_key *key)
{
    return (!new || strstr(new->value, key->key)) && !(old && strstr(old->value, key->key));
}

static void add_root_keys(struct arena *arena, const struct spec *spec, const struct item *old,
                          const struct item *new, struct strings *grants)
{
    EACH (key, spec->ssh_keys) {
        if (gains_key(old, new, key)) {
            PUSH(arena, grants, strf(arena, "the SSH key %s", key->label));
        }
    }
}

static void add_user(struct arena *arena, const struct user *user, const struct item *old,
                     const struct item *new, struct strings *grants)
{
    const char *held = NULL;
    size_t before = grants->len;
    EACH (group, user->groups) {
        if (group_gives_root(*group) && old && strings_contain(old->groups, *group)) {
            held = *group;
        } else if (group_gives_root(*group)) {
            PUSH(arena, grants, strf(arena, "%s, by the group %s", user->name, *group));
        }
    }
    if (!held || grants->len > before) {
        return;
    }
    EACH (key, user->ssh_keys) {
        if (gains_key(old, new, key)) {
            PUSH(arena, grants,
                 strf(arena, "the SSH key %s of %s, who is in the group %s", key->label, user->name,
                      held));
        }
    }
}

static bool is_slurm_admin(const struct record *record)
{
    return record && record->kind == RECORD_USER && !text_equal(record->name, "root") &&
           text_equal(record->values[ACCT_ADMIN_LEVEL], "admin");
}

/* Slurm trusts an administrator as it does root and SlurmUser. `old` may be NULL. */
static void add_slurm_admins(struct arena *arena, const struct accounting *old,
                             struct records records, struct strings *grants)
{
    EACH (record, records) {
        if (is_slurm_admin(*record) && !is_slurm_admin(accounting_get(old, (*record)->id))) {
            PUSH(arena, grants, strf(arena, "%s, by Slurm's adminLevel admin", (*record)->name));
        }
    }
}

static const char *root_granted(struct arena *arena, const struct plan *plan,
                                const struct step *step)
{
    const struct spec *spec = plan->to->spec;
    struct strings grants = { 0 };
    if (step->records) {
        add_slurm_admins(arena, plan->from ? plan->from->accounting : NULL, step->records->records,
                         &grants);
    } else if (step->subject == SUBJECT_KEYS) {
        add_root_keys(arena, spec, step->old_item, step->new_item, &grants);
    } else if (step->subject == SUBJECT_USER && step->new_item->groups.len) {
        EACH (user, spec->users) {
            if (text_equal(user->name, step->new_item->id)) {
                add_user(arena, user, step->old_item, step->new_item, &grants);
            }
        }
    }
    return text_or(strings_join(arena, grants, "; "), NULL);
}

const char *explain_root_holders(struct arena *arena, const struct spec *spec)
{
    struct strings grants = { 0 };
    add_root_keys(arena, spec, NULL, NULL, &grants);
    EACH (user, spec->users) {
        add_user(arena, user, NULL, NULL, &grants);
    }
    if (spec->accounting) {
        add_slurm_admins(arena, NULL, spec->accounting->records, &grants);
    }
    return text_or(strings_join(arena, grants, "; "), NULL);
}

void explain_step(struct arena *arena, const struct plan *plan, struct step *step)
{
    if (step->folded) {
        return;
    }
    if (step->subject == SUBJECT_FILE) {
        step->diff = file_diff(arena, plan, step);
    }
    bool may_grant = step->new_item || (step->records && step->verb != VERB_REMOVE);
    if (may_grant && plan->to && plan->to->spec) {
        step->grants_root = root_granted(arena, plan, step);
    }
    const char *note = text_or(step->method.note, "");
    if (plan->from && step_empties_cluster(step) && text_ends_with(note, "every node first")) {
        const char *nodes = hostlist_fold(arena, state_node_names(arena, plan->from));
        step->method.note = *nodes ? strf(arena, "%s (%s)", note, nodes) : note;
    }
}
