#include "base/secret.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

struct secret *secret_new(const char *bytes, size_t len)
{
    char *copy = sodium_init() < 0 ? NULL : sodium_malloc(len + 1);
    if (!copy) {
        abort();
    }
    memcpy(copy, bytes, len);
    copy[len] = '\0';
    return (struct secret *)copy;
}

void secret_free(struct secret *secret)
{
    sodium_free(secret);
}

const char *secret_reveal(const struct secret *secret)
{
    return (const char *)secret;
}
