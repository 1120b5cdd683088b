/* From the names in a spec to TIR's ids. An id in the spec is used as it is, whatever a list says.
 */
#pragma once

#include "tir/client.h"

MUST_CHECK int tir_find_image(struct tir_client *client, const struct image *image, int64_t *id,
                              struct error *err);
/*
 * Fills in the type's id and price_id, and TIR's price where the catalogue has one. A type with
 * both ids needs no catalogue, but may not contradict it. `sold_out` may be NULL.
 */
MUST_CHECK int tir_find_plan(struct tir_client *client, struct arena *arena, struct node_type *type,
                             bool *sold_out, struct error *err);
MUST_CHECK int tir_find_volume(struct tir_client *client, const struct volume *volume, int64_t *id,
                               struct error *err);
MUST_CHECK int tir_find_security_group(struct tir_client *client, const struct tir_ref *ref,
                                       int64_t *id, struct error *err);
MUST_CHECK int tir_find_reserved_ip(struct tir_client *client, const struct tir_ref *ref,
                                    int64_t *id, struct error *err);
/* Appends each key's id to the array. Keys that the account lacks are uploaded first. */
MUST_CHECK int tir_find_keys(struct tir_client *client, struct ssh_keys keys, json_t *ids,
                             struct error *err);

/* Reads a price plan of the catalogue, or a cluster's sku_details.plan, into the type. */
void tir_read_price(struct arena *arena, const json_t *plan, struct node_type *type);
/* "TYPE BASE64" of a line of authorized_keys, or NULL. */
const char *tir_bare_key(struct arena *arena, const char *line);
