#include "spec/recognize.h"

#include <string.h>

#include "spec/tables.h"

static bool names_us(const char *text)
{
    const char *ours = SPEC_API_VERSION;
    return text && (strncasecmp(text, ours, strcspn(ours, "/")) == 0 ||
                    strings_closest((struct strings){ &ours, 1, 1 }, text));
}

bool document_looks_like_spec(const struct tree *document)
{
    static const char *const telling[] = {
        "provider", "workers",  "nodeSets", "partitions",   "slurmConf",
        "sshKeys",  "nodeConf", "plan",     "slurmVersion", "extends",
    };
    const char *version = tree_text(document, "apiVersion");
    if (document->kind != TREE_MAP || text_equal(version, SPEC_API_VERSION) || names_us(version)) {
        return document->kind == TREE_MAP;
    }
    EACH (entry, *document) {
        if (text_equal(entry->value->text, SPEC_API_VERSION)) {
            return true;
        }
    }
    const char *kind = tree_text(document, "kind");
    bool our_kind = text_equal_nocase(kind, "Cluster") || text_equal_nocase(kind, "Template");
    size_t signs = (size_t)our_kind + (our_kind && !version);
    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        signs += tree_find(document, telling[i]) != NULL;
    }
    return signs >= 2;
}

bool text_looks_foreign(const char *text)
{
    return !strcasestr(text, "sconverge/") &&
           (strstr(text, "{{") || strstr(text, "{%") || strstr(text, "apiVersion:"));
}
