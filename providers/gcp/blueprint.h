/*
 * The files that Cluster Toolkit deploys for a spec. Pure. They start from the user's blueprint or
 * from a bare cluster, and either is then changed where the spec says something.
 */
#pragma once

#include "gcp/blueprint_model.h"
#include "spec/spec.h"

struct gcp_nodeset {
    const char *set;      /* the spec's name for it, else its module's id */
    const char *name;     /* Slurm's and Terraform's */
    struct strings nodes; /* the static ones first */
    size_t static_count;  /* the others are started for jobs */
    const struct module *module;
};

struct gcp_nodesets {
    VEC(struct gcp_nodeset);
};

struct gcp_files {
    const char *blueprint;     /* complete: it has the deployment file's values too */
    const char *deployment;    /* for `gcluster -d` */
    struct named_texts staged; /* what the blueprint reads, by paths from its own folder */
    const char *deployment_name, *cluster_name;
    const char *controller_id;    /* of its module */
    const char *controller_group; /* the group that has it */
    struct strings groups;        /* in the order of deployment */
    struct strings packer_groups; /* those of them that build an image, and are not Terraform's */
    struct gcp_nodesets nodesets; /* all that are deployed, whether or not the spec names them */
};

/* It does not fail for a valid spec. */
MUST_CHECK int gcp_render(struct arena *arena, const struct spec *spec, struct gcp_files *out,
                          struct error *err);
/* Only the blueprint. */
MUST_CHECK int gcp_blueprint_text(struct arena *arena, const struct spec *spec, const char **text,
                                  struct error *err);

/* The blueprint before the spec's nodes are in it. False after reporting why there is none. */
MUST_CHECK bool gcp_blueprint_base(struct arena *arena, const struct spec *spec,
                                   struct blueprint *out, struct diags *diags);
/* The same, changed to what the spec says. What Toolkit cannot be told is reported and left out. */
MUST_CHECK bool gcp_blueprint_build(struct arena *arena, const struct spec *spec,
                                    struct blueprint *out, struct diags *diags);
/* What a nodeset starts from in the bare cluster: the disk and networks that the machine needs. */
const struct tree *gcp_nodeset_model(struct blueprint *blueprint, const char *machine_type);
