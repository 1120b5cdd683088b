#include "gcp/platform.h"

#include <string.h>

#include "spec/types.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"

enum {
    MAX_CLUSTER_NAME = 20,
    MAX_SET_NAME = 14,
};

static const struct type type_resource = {
    WORD_TYPE("a-z0-9", "a-z0-9_.:-", 222, "a name of lower-case letters, digits and _ . : -"),
};
static const struct type type_deployment = {
    WORD_TYPE("a-z0-9", "a-z0-9_-", 63, "up to 63 lower-case letters, digits, _ and -"),
};

#define OF(member) offsetof(struct gcp_settings, member)
static const struct field gcp_fields[] = {
    { "project", &type_resource, OF(project), .required = true,
      .doc = "The Google Cloud project's id." },
    { "region", &type_resource, OF(region), .doc = "The region, such as us-central1." },
    { "zone", &type_resource, OF(zone), .doc = "The zone, such as us-central1-a." },
    { "stateBucket", &type_resource, OF(state_bucket), .doc = "The bucket for Terraform's state." },
    { "blueprint", &type_text, OF(blueprint), .doc = "A Cluster Toolkit blueprint to start from." },
    { "deployment", &type_deployment, OF(deployment),
      .doc = "The deployment's name; the cluster's by default." },
    { "nodeSetModule", &type_name, OF(node_set_module),
      .doc = "The blueprint's module that new node sets are cloned from." },
    { "ssh", &type_ssh_access, OF(ssh), .doc = "How to log in to a login node." },
    { 0 },
};

/* As Cluster Toolkit shortens a name: it drops all but a-z and 0-9, and then cuts. */
static void append_shortened(struct buf *out, const char *name, size_t longest)
{
    for (size_t end = out->len + longest; *name && out->len < end; name++) {
        if ((*name >= 'a' && *name <= 'z') || (*name >= '0' && *name <= '9')) {
            buf_append(out, name, 1);
        }
    }
}

static const char *slurm_cluster_name(struct arena *arena, const struct spec *spec)
{
    const struct gcp_settings *settings = spec->settings;
    const char *deployment = text_or(settings->deployment, text_or(spec->name, ""));
    struct buf name = { .arena = arena };
    append_shortened(&name, deployment + strcspn(deployment, LOWER), 10);
    return buf_text(&name);
}

static const char *gcp_node_prefix(struct arena *arena, const struct spec *spec,
                                   const struct node_set *set)
{
    const char *written = settings_get(spec->slurm_conf, "ClusterName");
    struct buf name = { .arena = arena };
    buf_puts(&name, written ? written : slurm_cluster_name(arena, spec));
    buf_puts(&name, "-");
    append_shortened(&name, set->name, MAX_SET_NAME);
    buf_puts(&name, "-");
    return buf_text(&name);
}

static void gcp_derive(struct arena *arena, const struct spec *spec, struct settings *globals)
{
    if (!settings_get(spec->slurm_conf, "ClusterName")) {
        *globals = settings_with(arena, *globals, "ClusterName", slurm_cluster_name(arena, spec));
    }
}

/* Rules */

static bool is_lower_word(const char *text)
{
    return !text[strspn(text, LOWER "0123456789-")];
}

static bool is_lower_name(const char *text)
{
    return strspn(text, LOWER) && is_lower_word(text);
}

static void check_cluster_name(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    const struct gcp_settings *settings = spec->settings;
    const char *written = settings_get(spec->slurm_conf, "ClusterName");
    if (written && (!is_lower_name(written) || strlen(written) > MAX_CLUSTER_NAME)) {
        diag_error(diags, AT(spec->tree, "slurmConf", "ClusterName"), "bad-value",
                   "on gcp, ClusterName is up to %d of a-z, 0-9 and -, starting with a letter",
                   MAX_CLUSTER_NAME);
        diag_hint(diags, "it begins the name of every machine");
    } else if (!written && settings->deployment && !*slurm_cluster_name(arena, spec)) {
        diag_error(diags, AT(spec->tree, "provider", "deployment"), "bad-value",
                   "deployment \"%s\" has no letter to make Slurm's cluster name from",
                   settings->deployment);
        diag_hint(diags, "add a letter, or set ClusterName in slurmConf");
    }
}

static void check_set_names(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    struct map by_short_name = { 0 };
    EACH (set, spec->sets) {
        struct buf buf = { .arena = arena };
        append_shortened(&buf, set->name, MAX_SET_NAME);
        const char *name = buf_text(&buf);
        const char *other = map_get(&by_short_name, name);
        struct position at = KEY_AT(spec->tree, "nodeSets", set->name);
        if (!*name) {
            diag_error(diags, at, "bad-value", "gcp leaves nothing of the set name \"%s\"",
                       set->name);
        } else if (other) {
            diag_error(diags, at, "duplicate-node", "gcp shortens both \"%s\" and \"%s\" to \"%s\"",
                       other, set->name, name);
        } else {
            map_put(arena, &by_short_name, name, set->name);
            continue;
        }
        diag_hint(diags, "rename the set: only its first %d of a-z and 0-9 are kept", MAX_SET_NAME);
    }
}

/* The parts of a reservation's path, the first being "projects"; none if it is malformed. */
static struct strings reservation_path(struct arena *arena, const char *project, const char *text)
{
    static const char *const kinds[] = { "projects", "reservations", "reservationBlocks",
                                         "reservationSubBlocks" };
    const struct strings none = { 0 };
    struct strings written = strings_split(arena, text, "/");
    struct strings parts = none;
    if (!text_after(text, "projects/")) {
        PUSH(arena, &parts, kinds[0]);
        PUSH(arena, &parts, text_or(project, "unknown"));
        PUSH(arena, &parts, kinds[1]);
    }
    size_t first_written = parts.len;
    strings_append(arena, &parts, written);
    bool valid = parts.len >= 4 && parts.len % 2 == 0 && parts.len <= 2 * COUNT_OF(kinds) &&
                 text_equal(strings_join(arena, written, "/"), text);
    for (size_t i = first_written; valid && i < parts.len; i++) {
        valid = i % 2 ? is_lower_word(parts.items[i]) : text_equal(parts.items[i], kinds[i / 2]);
    }
    return valid ? parts : none;
}

/* The set's own map if it has the key, else the spec, whose value the set then takes. */
static const struct tree *holder_of(const struct spec *spec, const struct node_set *set,
                                    const char *key)
{
    return tree_get(set->tree, key) ? set->tree : spec->tree;
}

static void check_set(struct arena *arena, const struct spec *spec, const struct node_set *set,
                      struct diags *diags)
{
    if (!set->workers) {
        diag_error(diags, AT(set->tree, "workers"), "worker-count",
                   "on gcp, a node set needs at least 1 worker");
        diag_hint(diags, "remove the set; to delete the cluster, set state: absent");
    }
    if (set->reservation && !reservation_path(arena, NULL, set->reservation).len) {
        diag_error(diags, AT(holder_of(spec, set, "reservation"), "reservation"), "bad-value",
                   "\"%s\" cannot name a Google reservation", set->reservation);
        diag_hint(diags, "write NAME or projects/PROJECT/reservations/NAME, in a-z, 0-9 and -, "
                         "with no zone; /reservationBlocks/B/reservationSubBlocks/S may follow");
    }
    if (settings_get(set->node_conf, "Sockets")) {
        diag_error(diags, KEY_AT(holder_of(spec, set, "nodeConf"), "nodeConf", "Sockets"),
                   "managed-slurm-key", "provider gcp refuses Sockets");
        diag_hint(diags, "use SocketsPerBoard");
    }
}

static void gcp_validate(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    const struct gcp_settings *settings = spec->settings;
    if (!settings) {
        return;
    }
    check_set_names(arena, spec, diags);
    if (spec->state == SPEC_ABSENT) {
        return;
    }
    check_cluster_name(arena, spec, diags);
    EACH (set, spec->sets) {
        check_set(arena, spec, set, diags);
    }
    EACH (partition, spec->conf.partitions) {
        if (!is_lower_name(partition->name)) {
            diag_error(diags, KEY_AT(spec->tree, "partitions", partition->name), "bad-value",
                       "gcp cannot name a partition \"%s\"", partition->name);
            diag_hint(diags, "use a-z, 0-9 and -, starting with a letter");
        }
    }
    if (settings->region && settings->zone &&
        !text_after(settings->zone, strf(arena, "%s-", settings->region))) {
        diag_error(diags, AT(spec->tree, "provider", "zone"), "conflict",
                   "zone %s is not in region %s", settings->zone, settings->region);
        diag_hint(diags, "a zone's name is its region's and a letter, as in %s-a",
                  settings->region);
    }
}

static void gcp_claim(struct arena *arena, const struct spec *spec, struct claims *claims)
{
    const struct gcp_settings *settings = spec->settings;
    const char *project = text_or(settings->project, "");
    const char *cluster = text_or(settings_get(spec->conf.globals, "ClusterName"), "");
    struct position named_at = settings_get(spec->slurm_conf, "ClusterName")
                                   ? AT(spec->tree, "slurmConf", "ClusterName")
                                   : AT(spec->tree, "name");
    PUSH(arena, claims,
         { .what = strf(arena, "controller %s-controller", cluster),
           .scope = project,
           .at = named_at,
           .fix = "set ClusterName in slurmConf: only 10 of a name's a-z and 0-9 are kept" });
    EACH (set, spec->sets) {
        struct strings path = reservation_path(arena, project, text_or(set->reservation, ""));
        if (path.len) {
            PUSH(arena, claims,
                 { .what = strf(arena, "reservation %s", strings_join(arena, path, "/")),
                   .scope = text_or(settings->zone, ""),
                   .at = AT(holder_of(spec, set, "reservation"), "reservation") });
        }
    }
}

static const char *gcp_place(struct arena *arena, const struct spec *spec)
{
    const struct gcp_settings *settings = spec->settings;
    return strf(arena, "project %s, %s", text_or(settings->project, "unset"),
                text_or(settings->zone, "no zone"));
}

const struct platform platform_gcp = {
    .name = "gcp",
    .settings = gcp_fields,
    .settings_size = sizeof(struct gcp_settings),
    .features = FEATURE_SLURM | FEATURE_NODE_SETS | FEATURE_NODE_CONF | FEATURE_RESERVATION |
                FEATURE_DETERMINED | FEATURE_SSH_HOST | FEATURE_IMAGE_PROJECT |
                FEATURE_VOLUME_OPTIONS,
    .node_prefix = gcp_node_prefix,
    .derive = gcp_derive,
    .validate = gcp_validate,
    .place = gcp_place,
    .claim = gcp_claim,
};
