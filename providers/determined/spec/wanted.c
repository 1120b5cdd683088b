#include "determined/spec/wanted.h"

#include <ctype.h>
#include <string.h>

#include "base/url.h"
#include "determined/spec/secrets.h"
#include "slurm/hostlist.h"
#include "spec/platform.h"

enum {
    FIRST_WITH_CONS_TRES_BY_DEFAULT = 2311
};

static const struct tree *resource_manager(const struct spec *spec)
{
    return tree_get(determined_of(spec)->master, "resource_manager");
}

const char *determined_host(struct arena *arena, const struct spec *spec)
{
    const struct tree *provider = tree_get(spec->tree, "provider");
    const char *host =
        text_or(determined_of(spec)->host, tree_text(tree_get(provider, "ssh"), "host"));
    for (const char *const *key = ARGV("login", "controller"); !host && *key; key++) {
        const struct tree *list = tree_get(provider, *key);
        const char *text = tree_count(list) ? tree_item(list, 0)->text : NULL;
        struct strings names = { 0 };
        struct error err;
        if (text && hostlist_expand(arena, text, &names, &err) == 0 && names.len) {
            host = names.items[0];
        }
    }
    return host;
}

bool determined_is_loopback(const char *host)
{
    return text_equal_nocase(host, "localhost") || text_after(host, "127.") ||
           text_equal(host, "::1");
}

struct determined_facts determined_facts(struct arena *arena, const struct spec *spec,
                                         const struct conf *conf, const char *release)
{
    struct determined_facts facts = { 0 };
    const char *host = determined_host(arena, spec);
    /*
     * Without `hosts` in the spec, the name may work only for us, as a public address or an ssh
     * alias does.
     */
    bool nodes_know_it = spec->platform->features & FEATURE_HOSTS;
    facts.master_host = host && nodes_know_it && !determined_is_loopback(host) ? host : NULL;
    const char *type = tree_text(resource_manager(spec), "type");
    bool managed = spec->platform->features & FEATURE_SLURM;
    facts.conf = conf;
    if (!managed && text_equal(type, "pbs")) {
        facts.scheduler = SCHEDULER_PBS;
        return facts;
    }
    facts.scheduler = managed || conf || type ? SCHEDULER_SLURM : SCHEDULER_UNKNOWN;
    facts.release = text_or(release, tree_text(spec->tree, "slurmVersion"));
    if (!conf) {
        return facts;
    }
    /* A cloud platform adds its own keys, so the spec's slurm.conf is incomplete there. */
    facts.partial = managed && !(spec->platform->features & FEATURE_HOSTS) &&
                    !settings_get(conf->globals, "SlurmctldHost");
    facts.gres_types = text_or(settings_get(conf->globals, "GresTypes"), facts.partial ? NULL : "");
    facts.select_type = settings_get(conf->globals, "SelectType");
    int version = 0;
    if (!facts.select_type && !facts.partial && slurm_version_parse(facts.release, &version)) {
        facts.select_type =
            version >= FIRST_WITH_CONS_TRES_BY_DEFAULT ? "select/cons_tres" : "select/linear";
    }
    return facts;
}

bool determined_has_tres(const struct determined_facts *facts)
{
    return facts->select_type && strcasestr(facts->select_type, "cons_tres");
}

bool determined_has_gres(const struct determined_facts *facts)
{
    SCOPED_ARENA(arena);
    return strings_contain(strings_split(arena, text_or(facts->gres_types, ""), ", "), "gpu");
}

/* The spec's keys */

static void add_leaves(struct arena *arena, const struct tree *map, struct strings above,
                       struct master_keys *keys)
{
    EACH (entry, *map) {
        struct strings path = strings_copy(arena, above);
        PUSH(arena, &path, entry->key);
        const char *name = strings_join(arena, path, ".");
        bool is_secret = master_key_is_secret(name) && master_is_reference(entry->value);
        if (entry->value->kind == TREE_MAP && !is_secret) {
            add_leaves(arena, entry->value, path, keys);
        } else {
            PUSH(arena, keys, { path, name, .value = entry->value });
        }
    }
}

/* A scalar's text by its name, such as "resource_manager.job_storage_root", or NULL. */
static const char *master_keys_text(struct master_keys keys, const char *name)
{
    EACH (key, keys) {
        if (text_equal(key->name, name)) {
            return key->value ? key->value->text : NULL;
        }
    }
    return NULL;
}

/* Derived keys */

struct derivation {
    const char *key;
    const char *text; /* NULL if it is not known */
    bool typed;
    enum master_origin origin;
    const char *accepts;
};

static void derive(struct arena *arena, struct master_keys *keys, struct derivation from)
{
    struct master_key key = { .name = strf(arena, "resource_manager.%s", from.key),
                              .origin = MASTER_UNKNOWN,
                              .accepts = from.accepts };
    if (master_keys_text(*keys, key.name)) {
        return;
    }
    key.path = strings_split(arena, key.name, ".");
    if (from.text) {
        struct tree *value = tree_scalar(arena, from.text, (struct position){ 0 });
        value->plain = from.typed;
        key.value = value;
        key.origin = from.origin == MASTER_FALLBACK ? MASTER_FALLBACK : MASTER_DERIVED;
    }
    PUSH(arena, keys, key);
}

static void derive_switch(struct arena *arena, struct master_keys *keys, const char *key,
                          bool known, bool on)
{
    const char *text = on ? "true" : "false";
    derive(arena, keys, (struct derivation){ key, known ? text : NULL, .typed = true });
}

/* AMD's are called mi100, mi250x, amd_instinct_mi300x and so on. */
static bool names_amd_gpu(struct arena *arena, const char *gres)
{
    struct strings words = strings_split(arena, text_lower(arena, gres), ":,_-(");
    EACH (word, words) {
        const char *model = text_after(*word, "mi");
        if (text_equal(*word, "amd") || (model && isdigit((unsigned char)*model))) {
            return true;
        }
    }
    return false;
}

/*
 * One slot_type overrides Determined's own choice for each partition, so there is none for a
 * cluster with partitions of several kinds.
 */
static void derive_slot_type(struct arena *arena, const struct spec *spec,
                             const struct determined_facts *facts, struct master_keys *keys)
{
    const struct conf *conf = facts->conf;
    struct derivation slot = { .key = "slot_type" };
    if (!conf || !conf->nodes.len || !facts->gres_types) {
        derive(arena, keys, slot);
        return;
    }
    struct map nodes = conf_index_nodes(arena, conf);
    EACH (partition, conf->partitions) {
        const char *type = NULL;
        EACH (name, partition->nodes) {
            const struct conf_node *node = map_get(&nodes, *name);
            const char *gres = node ? settings_get(node->settings, "Gres") : NULL;
            if (gres_gpu_count(gres) > 0) {
                type = names_amd_gpu(arena, gres) ? "rocm" : "cuda";
                break;
            }
            type = "cpu";
        }
        if (type && slot.text && !text_equal(type, slot.text)) {
            return;
        }
        slot.text = text_or(type, slot.text);
    }
    /*
     * "cuda" is a guess, as Gres need not name the maker. So is "cpu" on a cluster that others run,
     * whose Slurm may not know its GPUs.
     */
    slot.accepts = text_equal(slot.text, "cuda") ? "rocm" : NULL;
    if (text_equal(slot.text, "cpu") && !(spec->platform->features & FEATURE_SLURM)) {
        slot.origin = MASTER_FALLBACK;
    }
    derive(arena, keys, slot);
}

bool determined_serves_tls(const struct tree *master)
{
    return text_or(tree_text(tree_get(tree_get(master, "security"), "tls"), "cert"), NULL);
}

const struct tree *determined_initial_password(const struct tree *master)
{
    const struct tree *value = tree_get(tree_get(master, "security"), "initial_user_password");
    return value && !text_equal(value->text, "") ? value : NULL;
}

const char *determined_port(const struct tree *master)
{
    return text_or(tree_text(master, "port"), determined_serves_tls(master) ? "8443" : "8080");
}

/* Without these the master finds no launcher, and jobs find no master. */
static void derive_addresses(struct arena *arena, const struct spec *spec,
                             const struct determined_facts *facts, struct master_keys *keys)
{
    derive(
        arena, keys,
        (struct derivation){ "master_host", facts->master_host,
                             .origin = facts->host_is_guess ? MASTER_FALLBACK : MASTER_DERIVED });
    const char *port = master_keys_text(*keys, "port");
    const char *usual =
        text_or(url_parse(arena, determined_of(spec)->url).port,
                text_or(facts->master_port, determined_port(determined_of(spec)->master)));
    derive(arena, keys,
           (struct derivation){ "master_port", text_or(port, usual), true,
                                .origin = port ? MASTER_DERIVED : MASTER_FALLBACK });
    derive(arena, keys, (struct derivation){ "host", "localhost", .origin = MASTER_FALLBACK });
    derive(arena, keys,
           (struct derivation){ "auth_file", "/root/.launcher.token", .origin = MASTER_FALLBACK });
}

/*
 * When the master creates its database, it gives the built-in users `admin` and `determined` this
 * password, or else a blank one. It never reads the key again, so at other times the file's value
 * stays, and a new admin.password restarts nothing.
 */
static void derive_initial_password(struct arena *arena, const struct spec *spec,
                                    const struct determined_facts *facts, struct master_keys *keys)
{
    const struct determined *block = determined_of(spec);
    if (!determined_has_password(&block->admin) || determined_initial_password(block->master)) {
        return;
    }
    struct master_key key = { strings_split(arena, INITIAL_PASSWORD_KEY, "."), INITIAL_PASSWORD_KEY,
                              .origin = MASTER_UNKNOWN };
    if (facts->initial_password) {
        key.value = tree_scalar(arena, facts->initial_password, (struct position){ 0 });
        key.origin = MASTER_FALLBACK;
    }
    PUSH(arena, keys, key);
}

struct master_keys determined_master(struct arena *arena, const struct spec *spec,
                                     const struct determined_facts *facts)
{
    struct master_keys keys = { 0 };
    if (determined_of(spec)->master) {
        add_leaves(arena, determined_of(spec)->master, (struct strings){ 0 }, &keys);
    }
    static const char *const types[] = { [SCHEDULER_SLURM] = "slurm", [SCHEDULER_PBS] = "pbs" };
    derive(arena, &keys, (struct derivation){ "type", .text = types[facts->scheduler] });
    derive_addresses(arena, spec, facts, &keys);
    derive_initial_password(arena, spec, facts, &keys);
    if (facts->scheduler == SCHEDULER_PBS) {
        return keys;
    }
    derive_switch(arena, &keys, "tres_supported", facts->select_type, determined_has_tres(facts));
    derive_switch(arena, &keys, "gres_supported", facts->gres_types, determined_has_gres(facts));
    derive_slot_type(arena, spec, facts, &keys);
    return keys;
}
