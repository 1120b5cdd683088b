#include "plan/finding.h"

void findings_add(struct arena *arena, struct findings *findings, bool serious, const char *code,
                  const char *host, const char *problem, const char *next)
{
    struct finding *found = NULL;
    EACH (finding, *findings) {
        if (text_equal(finding->code, code) && text_equal(finding->problem, problem)) {
            found = finding;
        }
    }
    if (!found) {
        PUSH(arena, findings, { serious, code, { 0 }, problem, next });
        found = &findings->items[findings->len - 1];
    }
    if (host) {
        PUSH(arena, &found->hosts, host);
    }
}
