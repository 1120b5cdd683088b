#include "selfhosted/host_records.h"

#include <string.h>

void host_records_add(struct buf *records, const char *node, const char *key, const char *value)
{
    buf_printf(records, "%s %s %s\n", node, key, text_or(value, ""));
}

struct map host_records_parse(struct arena *arena, const char *text)
{
    struct map values = { 0 };
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        char *value = text_dup(arena, *line);
        const char *node = strsep(&value, " ");
        if (value) {
            map_put(arena, &values, node, value);
        }
    }
    return values;
}

void host_records_add_health(struct buf *records, const char *node, const char *staged, bool passed)
{
    if (!passed) {
        host_records_add(records, node, "unproven", "1");
        if (staged) {
            host_records_add(records, node, "staged", STAGED_IN_DOUBT);
        }
        return;
    }
    if (staged && !text_equal(staged, STAGED_IN_DOUBT)) {
        host_records_add(records, node, "image", staged);
        host_records_add(records, node, "checked", staged);
    }
    host_records_add(records, node, "unproven", NULL);
    host_records_add(records, node, "staged", NULL);
    host_records_add(records, node, "slept", NULL);
}
