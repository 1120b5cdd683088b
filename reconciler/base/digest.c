#include "base/digest.h"

#include <sodium.h>
#include <string.h>

static char *to_hex(struct arena *arena, const unsigned char *bytes, size_t len)
{
    return sodium_bin2hex(arena_alloc(arena, 2 * len + 1, 1), 2 * len + 1, bytes, len);
}

char *digest_hex(struct arena *arena, const char *text)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    return to_hex(arena, hash, sizeof(hash));
}

char *digest_short(struct arena *arena, const char *text, size_t digits)
{
    return text_slice(arena, digest_hex(arena, text), digits);
}

char *random_hex(struct arena *arena, size_t digits)
{
    unsigned char *bytes = arena_alloc(arena, digits, 1);
    randombytes_buf(bytes, digits);
    return text_slice(arena, to_hex(arena, bytes, digits), digits);
}

char *base64_encode(struct arena *arena, const void *bytes, size_t len)
{
    size_t size = sodium_base64_encoded_len(len, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(arena_alloc(arena, size, 1), size, bytes, len,
                             sodium_base64_VARIANT_ORIGINAL);
}

char *base64_decode(struct arena *arena, const char *text, size_t *len)
{
    const size_t room = strlen(text);
    char *bytes = arena_alloc(arena, room + 1, 1);
    size_t used = 0;
    if (sodium_base642bin((unsigned char *)bytes, room, text, room, NULL, &used, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0) {
        return NULL;
    }
    if (len) {
        *len = used;
    }
    return bytes;
}

char *ssh_key_fingerprint(struct arena *arena, const char *key)
{
    size_t len = 0;
    const char *bytes = base64_decode(arena, key, &len);
    if (!bytes) {
        return NULL;
    }
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)bytes, len);
    const char *text = base64_encode(arena, hash, sizeof(hash));
    return strf(arena, "SHA256:%.*s", (int)strcspn(text, "="), text);
}

const char *revision_short(struct arena *arena, const char *id)
{
    return strf(arena, "%.12s", text_or(id, "-"));
}
