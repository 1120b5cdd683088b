#include "selfhosted/bundle.h"

#include "base/digest.h"
#include "base/shell.h"
#include "slurm/conf_render.h"

struct named_texts bundle_of(const struct connection *connection, struct arena *arena,
                             const struct state *state)
{
    struct named_texts bundle = { 0 };
    PUSH(arena, &bundle,
         { "slurm.conf",
           strf(arena, "# Written by sconverge from the spec of %s. Edits here are undone.\n%s",
                state->name, conf_render(arena, &state->conf)) });
    EACH (file, state->items) {
        PUSH(arena, &bundle, { file->id, file->value });
    }
    struct named_texts derived = { 0 };
    if (connection->site->derive_files) {
        derived = connection->site->derive_files(connection, arena, &state->conf);
    }
    EACH (file, derived) {
        if (!named_text_find(bundle, file->name)) {
            PUSH(arena, &bundle, *file);
        }
    }
    return bundle;
}

void bundle_call_stage(struct script *script, struct named_texts bundle)
{
    script->topics |= TOPIC_FILES;
    EACH (file, bundle) {
        shell_call(&script->body,
                   ARGV("stage_file", file->name, text_after(file->text, "#!") ? "755" : "644",
                        digest_hex(script->body.arena, file->text), file->text));
    }
}
