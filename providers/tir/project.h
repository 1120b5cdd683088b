/* Turns a TIR spec into the state that it asks for. Pure. */
#pragma once

#include "plan/provider.h"
#include "tir/platform.h"

/* The ids of the items that a cluster has at most one of. */
#define TIR_PLAN "plan"
#define TIR_RESERVATION "reservation"
#define TIR_IMAGE "image"
#define TIR_KEYS "keys"
/* The prefixes of the ids of network items. */
#define TIR_GROUP "security group "
#define TIR_IP "reserved IP "

void tir_project(struct arena *arena, const struct spec *spec, struct state *out);

struct item tir_plan_item(struct arena *arena, const struct node_type *type);
struct item tir_reservation_item(struct arena *arena, const char *name);
struct item tir_image_item(struct arena *arena, const struct image *image);
struct item tir_keys_item(struct arena *arena, struct ssh_keys keys);
struct tir_ref tir_network_ref(const struct item *item);
/* The value of a user's item without the uid and gid, which TIR assigns itself. */
const char *tir_user_without_ids(const struct item *item);
/* Was the item made from a volume with `homes: true`? */
bool tir_volume_has_homes(const struct item *item);

/* See `item_keys` in plan/provider.h. */
struct settings tir_item_keys(struct arena *arena, const struct item *item);

/* Names a cluster that has vanished in a message. We know its id only if TIR once listed it. */
const char *tir_former_cluster(const struct state *observed);
/* Appends to the method's note. */
void tir_add_note(struct arena *arena, struct method *method, const char *note);
