#include "gcp/names.h"

#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"

enum {
    DERIVED_CLUSTER_NAME = 10
};

/* Capitals are dropped like punctuation, and only then is the rest cut. */
static const char *shorten(struct arena *arena, const char *name, size_t longest)
{
    struct buf out = { .arena = arena };
    for (; *name && out.len < longest; name++) {
        if (strchr(LOWER "0123456789", *name)) {
            buf_append(&out, name, 1);
        }
    }
    return buf_text(&out);
}

const char *gcp_default_cluster_name(struct arena *arena, const char *deployment)
{
    return shorten(arena, deployment + strcspn(deployment, LOWER), DERIVED_CLUSTER_NAME);
}

const char *gcp_nodeset_name(struct arena *arena, const char *name)
{
    return shorten(arena, name, GCP_MAX_NODESET_NAME);
}

const char *gcp_node_prefix(struct arena *arena, const char *cluster, const char *nodeset)
{
    return strf(arena, "%s-%s-", cluster, nodeset);
}

const char *gcp_controller_name(struct arena *arena, const char *cluster)
{
    return strf(arena, "%s-controller", cluster);
}

static bool is_lower_word(const char *text)
{
    return !text[strspn(text, LOWER "0123456789-")];
}

bool gcp_is_plain_name(const char *text)
{
    return strspn(text, LOWER) && is_lower_word(text);
}

struct strings gcp_reservation_path(struct arena *arena, const char *project, const char *text)
{
    static const char *const kinds[] = { "projects", "reservations", "reservationBlocks",
                                         "reservationSubBlocks" };
    const struct strings none = { 0 };
    struct strings written = strings_split(arena, text, "/");
    struct strings parts = none;
    if (!text_after(text, "projects/")) {
        PUSH(arena, &parts, kinds[0]);
        PUSH(arena, &parts, text_or(project, "unknown"));
        PUSH(arena, &parts, kinds[1]);
    }
    size_t first_written = parts.len;
    strings_append(arena, &parts, written);
    bool valid = parts.len >= 4 && parts.len % 2 == 0 && parts.len <= 2 * COUNT_OF(kinds) &&
                 text_equal(strings_join(arena, written, "/"), text);
    for (size_t i = first_written; valid && i < parts.len; i++) {
        valid = i % 2 ? is_lower_word(parts.items[i]) : text_equal(parts.items[i], kinds[i / 2]);
    }
    return valid ? parts : none;
}
