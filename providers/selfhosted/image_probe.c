#include "selfhosted/image_probe.h"

#include "base/json.h"
#include "base/shell.h"
#include "selfhosted/items.h"

enum {
    LONGEST_VERSION = 1000
};

const char *image_probe_of(const struct spec *spec, const char *node)
{
    const struct node_set *set = map_get(&spec->sets_by_node, node);
    return set && set->image.version ? set->image.probe : NULL;
}

void image_probe_call(const struct spec *spec, struct script *script)
{
    const char *probe = image_probe_of(spec, script->host);
    if (probe) {
        struct buf body = { .arena = script->body.arena };
        buf_puts(&body, buf_text(&script->body));
        shell_call(&body, ARGV("observe_image", probe));
        script->body = body;
    }
}

void image_probe_call_require(const struct spec *spec, struct script *script, const char *image)
{
    const char *probe = image_probe_of(spec, script->host);
    if (probe && image) {
        shell_call(&script->body,
                   ARGV("require_image", probe, image_version(script->body.arena, image)));
    }
}

static struct item with_version(struct arena *arena, const char *value, const char *version)
{
    SCOPED(json_t) *json = json_loads(value, 0, NULL);
    json = json ? json : json_object();
    json_object_set_new(json, "version", json_from_text(version));
    return image_item_of(arena, json_to_text(arena, json));
}

static void replace_image(struct arena *arena, struct host *host, struct item image)
{
    EACH (item, host->items) {
        if (item->subject == SUBJECT_IMAGE) {
            *item = image;
            return;
        }
    }
    PUSH(arena, &host->items, image);
}

bool image_probe_differs(struct arena *arena, const struct reply *reply,
                         const struct state *desired, const char *node)
{
    const struct item *wanted = host_image(state_host(desired, node));
    const char *version = reply_trimmed(arena, reply, "image");
    return wanted && *version && !text_equal(version, image_version(arena, wanted->value));
}

void image_probe_read(struct arena *arena, const struct reply *reply, const struct state *desired,
                      enum presence presence, struct host *host)
{
    const struct section *section = reply_section(reply, "image");
    const struct item *wanted = host_image(state_host(desired, host->name));
    /* Once the image hook has begun, only a health check says what the node has. */
    if (!section || !wanted || host->image_begun) {
        return;
    }
    const char *version = text_trim(arena, section->text);
    if (section->status || strlen(version) > LONGEST_VERSION || !text_is_printable(version)) {
        host->unread =
            strf(arena, "%s: image.probe failed: %s", host->name,
                 section->status ? text_tail(arena, section->errors, 2) : "it printed no version");
        return;
    }
    const struct item *recorded = host_image(host);
    bool as_recorded = recorded && text_equal(version, image_version(arena, recorded->value));
    host->unknown &= ~(1U << SUBJECT_IMAGE);
    if (as_recorded) {
        return;
    }
    struct item found;
    if (text_equal(version, image_version(arena, wanted->value))) {
        found = *wanted;
        found.condition = presence == PRESENT ? ITEM_UNRECORDED : ITEM_IN_ORDER;
    } else {
        found = with_version(arena, (recorded ? recorded : wanted)->value, version);
        host->swapped = recorded != NULL;
    }
    replace_image(arena, host, found);
}
