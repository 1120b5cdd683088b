/*
 * The files that Cluster Toolkit deploys for a spec. Pure. They start from the user's blueprint or
 * from a bare cluster, and either is then changed where the spec says something.
 */
#pragma once

#include "gcp/blueprint/model.h"
#include "gcp/platform.h"
#include "spec/spec.h"

#define BACKEND "terraform_backend_defaults"

struct gcp_files {
    const char *blueprint;     /* complete: it has the deployment file's values too */
    const char *deployment;    /* for `gcluster -d` */
    struct named_texts staged; /* what the blueprint reads, by paths from its own folder */
    const char *deployment_name;
    struct strings groups;            /* in the order of deployment */
    const char *controller_group;     /* the only group that we deploy */
    struct strings closed_partitions; /* that the spec no longer has, kept with State=DRAIN */
    struct strings kept_nodesets;     /* that the spec no longer has, kept in no partition */
};

struct deployed_nodeset {
    const char *name;
    int64_t total;
    int64_t in_partitions; /* its first nodes; at least one */
};

struct deployed_nodesets {
    VEC(struct deployed_nodeset);
};

/* The deployed partitions and nodes that accept jobs. */
struct gcp_open {
    struct named_texts partitions; /* each with its file from the controller's bucket */
    struct deployed_nodesets nodesets;
};

/*
 * It does not fail for a valid spec. What is `open` and not in the spec is kept, but accepts no
 * job: a partition gets State=DRAIN, and a node is in no partition.
 */
MUST_CHECK int gcp_render(struct arena *arena, const struct spec *spec, struct gcp_open open,
                          struct gcp_files *out, struct error *err);
/* Only the blueprint. */
MUST_CHECK int gcp_blueprint_text(struct arena *arena, const struct spec *spec, const char **text,
                                  struct error *err);

/* The blueprint before the spec's nodes are in it. False after reporting why there is none. */
MUST_CHECK bool gcp_blueprint_base(struct arena *arena, const struct spec *spec,
                                   struct blueprint *out, struct diags *diags);
/* The same, changed to what the spec says. Keys for which Toolkit has no input are reported and
 * left out. */
MUST_CHECK bool gcp_blueprint_build(struct arena *arena, const struct spec *spec,
                                    struct blueprint *out, struct diags *diags);
/* What a nodeset starts from in the bare cluster: the disk and networks that the machine needs. */
const struct tree *gcp_nodeset_model(struct blueprint *blueprint,
                                     const struct gcp_settings *provider, const char *machine_type);
