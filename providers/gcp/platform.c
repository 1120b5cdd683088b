#include "gcp/platform.h"

#include <string.h>

#include "spec/types.h"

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
    append_shortened(&name, deployment + strcspn(deployment, "abcdefghijklmnopqrstuvwxyz"), 10);
    return buf_text(&name);
}

static const char *gcp_node_prefix(struct arena *arena, const struct spec *spec,
                                   const struct node_set *set)
{
    const char *written = settings_get(spec->slurm_conf, "ClusterName");
    struct buf name = { .arena = arena };
    buf_puts(&name, written ? written : slurm_cluster_name(arena, spec));
    buf_puts(&name, "-");
    append_shortened(&name, set->name, 14);
    buf_puts(&name, "-");
    return buf_text(&name);
}

static void gcp_derive(struct arena *arena, const struct spec *spec, struct settings *globals)
{
    if (!settings_get(spec->slurm_conf, "ClusterName")) {
        *globals = settings_with(arena, *globals, "ClusterName", slurm_cluster_name(arena, spec));
    }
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
};
