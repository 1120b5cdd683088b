#include "gcp/login_mounts.h"

#include "gcp/folder.h"
#include "gcp/login_call.h"
#include "plan/generic.h"

/* By folder: the "volume" that the spec had there, and what was "mounted" there on the login node.
 */

static json_t *load(const struct gcp *gcp, struct arena *arena)
{
    json_t *records =
        json_load_file(path_in(arena, gcp->deployment.folder, OLD_MOUNTS_RECORD), 0, NULL);
    return records ? records : json_object();
}

/* NULL if nothing is, or the login node does not answer. */
static const char *mounted_at(const struct gcp *gcp, struct arena *arena, const char *folder)
{
    const struct reply reply = login_call(gcp, arena, ARGV("section", "at", "mounted_at", folder));
    return text_or(reply_text(&reply, "at"), NULL);
}

int login_mounts_record(const struct gcp *gcp, struct arena *arena,
                        const struct operation *operation, struct error *err)
{
    SCOPED(json_t) *records = load(gcp, arena);
    EACH (step, operation->steps) {
        const struct item *old = (*step)->subject == SUBJECT_VOLUME ? (*step)->old_item : NULL;
        const char *mounted = old ? mounted_at(gcp, arena, old->id) : NULL;
        /* If it is recorded already, it dates from an even older volume. */
        if (mounted && !text_equal(mounted, json_get_text(arena, json_object_get(records, old->id),
                                                          "mounted"))) {
            json_object_set_new(records, old->id,
                                json_pack("{so so}", "volume", json_from_text(old->value),
                                          "mounted", json_from_text(mounted)));
        }
    }
    return folder_put(gcp->deployment.folder, OLD_MOUNTS_RECORD, json_to_text(arena, records), err);
}

void login_mounts_note(const struct gcp *gcp, struct arena *arena, struct strings mounts,
                       struct state *observed)
{
    static const char why[] =
        "Toolkit changes mounts only on a new VM, and only workers get one, so";
    struct map wanted = { 0 };
    EACH (volume, gcp->spec->volumes) {
        if (!volume->mount) {
            continue;
        }
        map_put(arena, &wanted, volume->mount, generic_volume_item(arena, volume).value);
        if (!strings_contain(mounts, volume->mount)) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena,
                      "the login node has not mounted %s: %s mount it there and on the controller",
                      volume->mount, why));
        }
    }
    SCOPED(json_t) *records = load(gcp, arena);
    const char *folder = NULL;
    const json_t *record = NULL;
    json_object_foreach (records, folder, record) {
        const char *volume = map_get(&wanted, folder);
        if (strings_contain(mounts, folder) &&
            !text_equal(volume, json_get_text(arena, record, "volume")) &&
            text_equal(mounted_at(gcp, arena, folder), json_get_text(arena, record, "mounted"))) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena,
                      "the login node still has the old volume at %s: %s %s it there and on the "
                      "controller",
                      folder, why, volume ? "replace" : "unmount"));
        }
    }
}
