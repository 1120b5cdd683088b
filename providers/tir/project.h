/* A TIR spec as a state. Pure. */
#pragma once

#include "plan/provider.h"
#include "tir/platform.h"

/* The ids of the items that a cluster has one of, and how those of the network start. */
#define TIR_PLAN "plan"
#define TIR_IMAGE "image"
#define TIR_KEYS "keys"
#define TIR_GROUP "security group "
#define TIR_IP "reserved IP "

void tir_project(struct arena *arena, const struct spec *spec, struct state *out);

struct item tir_plan_item(struct arena *arena, const struct node_type *type);
struct item tir_image_item(struct arena *arena, const struct image *image);
struct item tir_keys_item(struct arena *arena, struct ssh_keys keys);
/* `kind` is TIR_GROUP or TIR_IP. */
struct item tir_network_item(struct arena *arena, const char *kind, const struct tir_ref *ref);
struct tir_ref tir_network_ref(const struct item *item);
/* Can the call that creates a cluster mount it? */
bool tir_mounts_at_creation(const struct volume *volume);
