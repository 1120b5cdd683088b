/* Users as items. Pure. */
#pragma once

#include "selfhosted/remote.h"

/* The folder of the homes if a volume has them, else NULL. */
const char *users_homes(const struct spec *spec);
/* Only a host that people log in to has their keys. */
struct item user_item(struct arena *arena, const struct spec *spec, const struct user *user,
                      bool with_keys);
/* Appends the users that a host's reply shows to be ours and in order. False if it cannot tell. */
bool user_items_read(struct arena *arena, const struct reply *reply, struct items *items);
/* Appends the call that makes the user so. */
void user_call_set(struct script *script, const struct item *item);
