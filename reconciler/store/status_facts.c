#include "store/status_facts.h"

const char *health_name(enum health health)
{
    static const char *const names[HEALTH_COUNT] = {
        [HEALTH_UNKNOWN] = "unknown",         [HEALTH_OK] = "ok",
        [HEALTH_DEGRADED] = "degraded",       [HEALTH_DOWN] = "down",
        [HEALTH_UNREACHABLE] = "unreachable",
    };
    return names[health];
}

void status_facts_to_json(const struct status_facts *facts, json_t *object)
{
    json_t *resolvable = json_array();
    EACH (item, facts->resolvable) {
        json_array_append_new(resolvable,
                              json_pack("{so so so}", "kind", json_from_text(item->kind), "target",
                                        json_from_text(item->target), "summary",
                                        json_from_text(item->summary)));
    }
    json_object_set_new(object, "health", json_string(health_name(facts->health)));
    json_object_set_new(object, "healthDetail", json_from_text(facts->health_detail));
    json_object_set_new(object, "nodesDown", json_integer(facts->nodes_down));
    json_object_set_new(object, "workers", json_integer(facts->workers));
    json_object_set_new(object, "policyPaused", json_boolean(facts->policy_paused));
    json_object_set_new(object, "digestCovers", json_from_strings(facts->covered));
    json_object_set_new(object, "resolvable", resolvable);
}

struct status_facts status_facts_from_json(struct arena *arena, const json_t *object)
{
    struct status_facts facts = {
        .health_detail = json_get_text(arena, object, "healthDetail"),
        .nodes_down = json_get_int(object, "nodesDown"),
        .workers = json_get_int(object, "workers"),
        .policy_paused = json_get_bool(object, "policyPaused"),
        .covered = json_get_strings(arena, object, "digestCovers"),
    };
    const char *name = json_get_text(arena, object, "health");
    for (enum health health = HEALTH_UNKNOWN; health < HEALTH_COUNT; health++) {
        facts.health = text_equal(health_name(health), name) ? health : facts.health;
    }
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(object, "resolvable"), i, item) {
        PUSH(arena, &facts.resolvable,
             { json_get_text(arena, item, "kind"), json_get_text(arena, item, "target"),
               json_get_text(arena, item, "summary") });
    }
    return facts;
}
