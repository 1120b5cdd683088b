/* Hashes and base64. */
#pragma once

#include "base/text.h"

/* SHA-256 in hex, as sha256sum prints it. */
char *digest_hex(struct arena *arena, const char *text);
/* The first `digits` digits of digest_hex. */
char *digest_short(struct arena *arena, const char *text, size_t digits);
/* The first 12 digits of a commit's id; "-" for NULL. */
const char *revision_short(struct arena *arena, const char *id);
char *random_hex(struct arena *arena, size_t digits);

/* As sshd logs it, from the base64 of a public key. NULL if that is not base64. */
char *ssh_key_fingerprint(struct arena *arena, const char *key);

char *base64_encode(struct arena *arena, const void *bytes, size_t len);
/* Not for secrets. The bytes and a NUL, or NULL if the text is not base64. len may be NULL. */
char *base64_decode(struct arena *arena, const char *text, size_t *len);
