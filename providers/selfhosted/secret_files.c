#include "selfhosted/secret_files.h"

#include <string.h>

#include "base/digest.h"
#include "base/shell.h"
#include "selfhosted/bundle.h"
#include "selfhosted/trial_conf.h"
#include "slurm/secrets.h"

bool secret_file_is_named(const struct spec *spec, const char *name)
{
    return text_equal(name, SLURMDBD_CONF) || named_text_find(spec->sealed_files, name);
}

static bool same_short_name(const char *one, const char *other)
{
    if (!one || !other) {
        return false;
    }
    size_t len = strcspn(one, ".");
    return len == strcspn(other, ".") && strncmp(one, other, len) == 0;
}

/* The controllers that slurm.conf names as slurmdbd's hosts, or else the primary. */
static bool runs_slurmdbd(const struct spec *spec, const struct host_layout *layout,
                          const char *host)
{
    const char *primary = settings_get(spec->conf.globals, "AccountingStorageHost");
    const char *backup = settings_get(spec->conf.globals, "AccountingStorageBackupHost");
    const char *first = layout->controllers.items[0];
    EACH (controller, layout->controllers) {
        first = same_short_name(*controller, primary) ? *controller : first;
    }
    return text_equal(host, first) || same_short_name(host, backup);
}

static struct item make_item(struct arena *arena, const char *name, const char *value)
{
    return (struct item){
        .subject = SUBJECT_SECRET,
        .id = name,
        .label = name,
        .value = value,
        .shown = strf(arena, "for Slurm's daemons only (%.7s)", value),
    };
}

/* `word` is what observe_secret_files in secrets.sh prints: a hash, "exposed" or "changed". */
static struct item read_item(struct arena *arena, const char *name, const char *word)
{
    bool exposed = text_equal(word, "exposed");
    if (!exposed && !text_equal(word, "changed")) {
        return make_item(arena, name, word);
    }
    struct item item = make_item(arena, name, "");
    item.condition = exposed ? ITEM_EXPOSED : ITEM_EDITED;
    item.shown = exposed ? "a copy that users may be able to read" : "changed by hand";
    return item;
}

void secret_files_project(struct arena *arena, const struct spec *spec,
                          const struct host_layout *layout, const char *host, unsigned roles,
                          struct items *items)
{
    struct strings names = strings_split(arena, secret_files_names(arena, spec), "\n");
    EACH (name, names) {
        const char *sealed = named_text_find(spec->sealed_files, *name);
        const char *text = sealed ? sealed : named_text_find(spec->files, *name);
        enum file_need need = slurm_file_need(*name);
        bool needed = roles & ROLE_CONTROLLER
                          ? need != NEEDED_BY_SLURMDBD || runs_slurmdbd(spec, layout, host)
                          : roles & ROLE_WORKER && need == NEEDED_BY_DAEMONS &&
                                layout_copies_files(layout, roles);
        if (text && needed) {
            const char *owner = text_or(settings_get(spec->conf.globals, "SlurmUser"), "root");
            const char *value = digest_short(arena, strf(arena, "%s\n%s", owner, text), 32);
            PUSH(arena, items, make_item(arena, *name, value));
        }
    }
}

void secret_files_read(struct arena *arena, const struct reply *reply, struct items *items)
{
    struct strings lines = strings_split(arena, reply_text(reply, "secret-files"), "\n");
    EACH (line, lines) {
        struct strings words = strings_split(arena, *line, " ");
        if (words.len == 2 && !items_find(*items, SUBJECT_SECRET, words.items[0])) {
            PUSH(arena, items, read_item(arena, words.items[0], words.items[1]));
        }
    }
}

struct method secret_file_method(const struct state *to, const struct step *step)
{
    const struct item *old = step->old_item;
    /* Some steps go first: closing an exposed copy, and removing a file that turns plain. */
    bool goes_first =
        old && (old->condition == ITEM_EXPOSED || items_find(to->items, SUBJECT_FILE, old->id));
    return (struct method){
        .revokes = goes_first,
        .note = step->new_item ? "mode 600; a daemon reads it when it next starts" : NULL,
    };
}

/* Appends a call of `function` with the file's name, `word` and its text. */
static void call_with_text(const struct connection *connection, struct script *script,
                           const char *function, const char *name, const char *word)
{
    const struct spec *spec = connection->spec;
    const struct secret_ref ref = { .sealed = named_text_find(spec->sealed_files, name) };
    const char *field = strf(script->body.arena, "files.%s", name);
    struct secret *secret = NULL;
    struct error err;
    if (context_open_secret(connection->context, &ref, field, &secret, &err) < 0) {
        shell_call(&script->body, ARGV("die", err.message));
        return;
    }
    shell_call(&script->body,
               ARGV(function, name, word,
                    secret ? secret_reveal(secret) : named_text_find(spec->files, name)));
    secret_free(secret);
}

void secret_file_call_change(const struct connection *connection, struct script *script,
                             const struct item *old, const struct item *new)
{
    if (new) {
        call_with_text(connection, script, "secret_file_set", new->id, new->value);
    } else {
        shell_call(&script->body, ARGV("secret_file_remove", old->id));
    }
}

bool secret_file_needs_trial(const struct step *step)
{
    return step->subject == SUBJECT_SECRET && step->new_item &&
           text_equal(step->new_item->id, "acct_gather.conf");
}

void secret_file_call_trial(const struct connection *connection, struct script *script,
                            const struct state *desired, const struct item *item)
{
    struct arena *arena = script->body.arena;
    script->topics |= TOPIC_TRIAL;
    shell_call(&script->body, ARGV("trial_begin"));
    bundle_call_stage(script, bundle_of(connection, arena, desired));
    call_with_text(connection, script, "require_secret_file", item->id,
                   trial_conf_whole(arena, &desired->conf));
}
