#include "gcp/vm_records.h"

#include <unistd.h>

#include "base/json.h"
#include "gcp/folder.h"

struct vm_record *vm_record_of(struct vm_records *records, const char *node)
{
    struct vm_record *record = map_get(&records->by_node, node);
    if (!record) {
        record = NEW(records->arena, struct vm_record);
        record->node = text_dup(records->arena, node);
        map_put(records->arena, &records->by_node, record->node, record);
        PUSH(records->arena, &records->all, record);
    }
    return record;
}

int vm_records_load(struct arena *arena, const char *folder, struct vm_records *out,
                    struct error *err)
{
    *out = (struct vm_records){ .arena = arena, .folder = folder };
    const char *path = path_in(arena, folder, VMS_RECORD);
    if (access(path, F_OK) < 0) {
        return 0;
    }
    SCOPED(json_t) *json = json_load_file(path, 0, NULL);
    if (!json_is_object(json)) {
        return fail(err, ERR_SYSTEM,
                    "cannot read %s: restore it, or remove it to take every VM as up to date",
                    path);
    }
    const char *node = NULL;
    json_t *fields = NULL;
    json_object_foreach (json, node, fields) {
        struct vm_record *record = vm_record_of(out, node);
        record->made_from = json_get_text(arena, fields, "madeFrom");
        record->rebuilt_from = json_get_text(arena, fields, "rebuiltFrom");
        record->admin_reason = json_get_text(arena, fields, "adminReason");
        record->began = json_get_int(fields, "began");
        record->old_boot_time = json_get_int(fields, "oldBootTime");
        record->stays_down = json_get_bool(fields, "staysDown");
    }
    return 0;
}

int vm_records_save(const struct vm_records *records, struct error *err)
{
    SCOPED(json_t) *json = json_object();
    EACH (each, records->all) {
        const struct vm_record *record = *each;
        json_object_set_new(
            json, record->node,
            json_pack("{so so so sI sI sb}", "madeFrom", json_from_text(record->made_from),
                      "rebuiltFrom", json_from_text(record->rebuilt_from), "adminReason",
                      json_from_text(record->admin_reason), "began", (json_int_t)record->began,
                      "oldBootTime", (json_int_t)record->old_boot_time, "staysDown",
                      record->stays_down));
    }
    return folder_put(records->folder, VMS_RECORD, json_to_text(records->arena, json), err);
}
