/* topology.conf and topology.yaml: keeping a place for a node takes none from the others. */
#include "fuzz.h"
#include "slurm/hostlist.h"
#include "spec/topology_yaml.h"

static bool check_places(struct arena *arena, const char *name, const char *text)
{
    struct topology_file file = topology_file_parse(arena, name, text);
    EACH (problem, file.problems) {
        EXPECT(problem->message, "a problem with a message");
    }
    if (!file.complete || !file.len) {
        return false;
    }
    struct strings leaving = strings_split(arena, "leaves1 leaves2", " ");
    const char *kept = topology_keep_places(arena, text, &file, &file, leaving);
    struct topology_file after = topology_file_parse(arena, name, kept);
    EXPECT(after.complete && after.len == file.len, "%s", kept);
    for (size_t i = 0; i < file.len; i++) {
        struct strings before = topology_nodes(arena, &file.items[i]);
        struct strings now = topology_nodes(arena, &after.items[i]);
        EXPECT(topology_most_connected(&file.items[i], before) <= before.len, "%s", text);
        EACH (node, before) {
            EXPECT(hostlist_has(now, *node), "%s in %s", *node, kept);
        }
    }
    return true;
}

bool fuzz_topology(struct arena *arena, struct input input)
{
    /* A spec's files are valid UTF-8, without control characters but for tabs and line ends. */
    if (input_is_costly(input) ||
        !text_equal(text_printable(arena, input.text, true), input.text)) {
        return false;
    }
    bool is_conf = check_places(arena, TOPOLOGY_CONF, input.text);
    return check_places(arena, TOPOLOGY_YAML, input.text) || is_conf;
}
