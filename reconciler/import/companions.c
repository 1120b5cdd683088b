#include "import/companions.h"

#include "slurm/secrets.h"

static void note_left_out(struct arena *arena, struct import_request *request, struct strings names,
                          const char *why)
{
    if (names.len) {
        PUSH(arena, &request->notes,
             { false, strf(arena, "%s %s left out, and left alone: %s",
                           text_printable(arena, strings_join(arena, names, ", "), false),
                           names.len == 1 ? "is" : "are", why) });
    }
}

void companion_add(struct arena *arena, struct import_request *request, const char *name,
                   const char *text, const char *problem)
{
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        if (slurm_find_likely_secret(*line)) {
            problem = "it seems to hold a password or token";
        }
    }
    if (problem) {
        note_left_out(arena, request, (struct strings){ &name, 1, 1 }, problem);
    } else if (text) {
        PUSH(arena, &request->files, { name, text });
    }
}

bool companion_is_credential(const char *name)
{
    return text_equal(name, SLURMDBD_CONF) || text_ends_with(name, ".key") ||
           text_ends_with(name, ".jwks") || text_ends_with(name, ".pem");
}

void companions_note_others(struct arena *arena, struct import_request *request,
                            struct strings names)
{
    struct map known = { 0 };
    for (const char *const *name = ARGV("slurm.conf", COMPANIONS); *name; name++) {
        map_put(arena, &known, *name, *name);
    }
    EACH (line, request->lines) {
        const char *slash = strrchr(line->file, '/');
        map_put(arena, &known, slash ? slash + 1 : line->file, line);
    }
    struct strings credentials = { 0 };
    struct strings others = { 0 };
    EACH (name, names) {
        if (!map_get(&known, *name) && !text_after(*name, "sconverge")) {
            struct strings *list = companion_is_credential(*name) ? &credentials : &others;
            PUSH(arena, list, *name);
        }
    }
    note_left_out(arena, request, credentials,
                  "keys, certificates and passwords do not belong in git");
    note_left_out(arena, request, others, "Slurm reads such a file only if another file names it");
}
