/* The spec's users as items, and the calls that create, change and lock them. Pure. */
#pragma once

#include "remote/remote.h"

/* NULL if the spec has no such user. */
const struct user *user_find(const struct spec *spec, const char *name);
/* `with_keys` is for the hosts that people log in to. The others get the account without keys. */
struct item user_item(struct arena *arena, const struct spec *spec, const struct user *user,
                      bool with_keys);
/* "uid", "gid", "home", "groups" (with commas) or "keys" (lines of authorized_keys). */
const char *user_item_field(struct arena *arena, const struct item *item, const char *field);
/*
 * Adds an item to the host for each account that we manage and that is not locked. False if the
 * reply does not show the accounts.
 * A host that is not to have keys may share its homes with a login node, so only keys that the spec
 * has dropped count there. If one home cannot be read, `unread` is set, and the other users are
 * still added.
 */
bool user_items_read(struct arena *arena, const struct reply *reply, const struct spec *spec,
                     bool keeps_keys, struct host *host);
/*
 * Appends the calls that take away the groups and keys that `old` has and `new` lacks, or that lock
 * the account if `new` is NULL. If the spec still has that user, their processes stay for as long
 * as they have jobs. The calls run under `try`, so the caller must append end_tries.
 */
void user_call_revoke(struct script *script, const struct spec *spec, const struct item *old,
                      const struct item *new);
/* What a plan says beside a step that removes a user or one of their keys. NULL for other steps. */
const char *user_step_note(struct arena *arena, const struct spec *spec, const struct step *step);
/* Appends the call that creates or updates the account. */
void user_call_set(struct script *script, const struct item *new);
/* Appends the call that gives back the keys that this change took, if we log in as that user. */
void user_call_undo(struct script *script, const struct item *old, const struct item *new);
