/* Volumes, keys, images and files as items: from a spec, and from what hosts hold. Pure. */
#pragma once

#include "plan/state.h"

/* The value is an fstab line without our x-sconverge option, and the id is its mount point. */
struct item volume_item(struct arena *arena, const struct volume *volume);
/*
 * Appends an item for each fstab line with our x-sconverge option. `mounted` has the current mount
 * points, one to a line and escaped as in fstab. If it is NULL, every volume counts as mounted.
 */
void volume_items_read(struct arena *arena, const char *fstab, const char *mounted,
                       struct items *items);
/* The volume that would give this item, which must have a value. */
struct volume volume_item_parse(struct arena *arena, const struct item *item);
/* Puts an ITEM_PLAIN_FOLDER at each mount point in `covered`, which a job may be using. */
void volume_items_cover(struct arena *arena, const char *covered, struct items *items);
/* The state's file or key of Slurm's that names a path on the volume, or NULL. */
const char *volume_named_by(const struct state *state, const struct item *volume);
bool volume_is_mounted(const struct item *item);
/* The line for fstab, with our x-sconverge option. */
const char *volume_line(struct arena *arena, const struct item *item);
/* Would its files be gone once it is unmounted? */
bool volume_is_in_memory(const struct item *item);

/* One item for the whole set. The value is its lines of authorized_keys. */
struct item keys_item(struct arena *arena, struct ssh_keys keys);
/* Appends that item if the authorized_keys file has any of our lines. */
void keys_item_read(struct arena *arena, const char *authorized_keys, struct items *items);

/* The keys of such an item's value. */
struct ssh_keys key_lines_parse(struct arena *arena, const char *lines);
/* The key itself in one of our lines of authorized_keys. */
const char *key_line_base64(struct arena *arena, const char *line);
/* The lines of `lines` whose key is in none of `others`. Either may be NULL. */
const char *key_lines_without(struct arena *arena, const char *lines, const char *others);

/* False if the spec names no image. */
bool image_item(struct arena *arena, const struct image *image, struct item *out);
struct item image_item_of(struct arena *arena, const char *value);
/* What hooks get as SCONVERGE_IMAGE_VERSION. The value may be NULL. */
const char *image_version(struct arena *arena, const char *value);

/* The value is the file's text. */
struct item file_item(struct arena *arena, const char *name, const char *text);
/* The file beside slurm.conf that holds this entry of `scripts`. */
const char *script_file_name(struct arena *arena, const char *script);
bool file_is_script(const char *name);

/* The item, as one that was changed and has yet to pass its test. */
struct item item_unproven(struct arena *arena, struct item item);
