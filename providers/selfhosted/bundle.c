#include "selfhosted/bundle.h"

#include "base/digest.h"
#include "base/shell.h"
#include "selfhosted/connection.h"
#include "slurm/conf_render.h"

struct named_texts bundle_of(const struct connection *connection, struct arena *arena,
                             const struct state *state)
{
    struct named_texts bundle = { 0 };
    PUSH(arena, &bundle,
         { "slurm.conf",
           strf(arena, BUNDLE_HEADER " from the spec of %s. Edits here are undone.\n%s",
                state->name, conf_render(arena, &state->conf)) });
    EACH (file, state->items) {
        PUSH(arena, &bundle, { file->id, file->value });
    }
    struct named_texts derived = { 0 };
    if (connection->transport->derive_files) {
        derived = connection->transport->derive_files(connection, arena, &state->conf);
    }
    EACH (file, derived) {
        if (!named_text_find(bundle, file->name)) {
            PUSH(arena, &bundle, *file);
        }
    }
    return bundle;
}

struct named_texts bundle_on_disk(const struct connection *connection, struct arena *arena)
{
    struct named_texts bundle = { 0 };
    PUSH(arena, &bundle, { "slurm.conf", connection->snapshot->conf_text });
    EACH (file, connection->snapshot->on_disk) {
        PUSH(arena, &bundle, *file);
    }
    EACH (file, connection->snapshot->included) {
        PUSH(arena, &bundle, *file);
    }
    return bundle;
}

const char *bundle_text_at(const struct connection *connection, struct named_texts bundle,
                           const char *path)
{
    const char *name =
        *path == '/' ? text_after(text_after(path, connection->layout.conf_dir), "/") : path;
    return name ? named_text_find(bundle, name) : NULL;
}

const char *bundle_names(struct arena *arena, struct named_texts bundle)
{
    struct buf names = { .arena = arena };
    EACH (file, bundle) {
        buf_printf(&names, "%s\n", file->name);
    }
    return buf_text(&names);
}

const char *bundle_kept_names(const struct connection *connection, struct arena *arena,
                              struct named_texts bundle)
{
    return strf(arena, "%s%s", bundle_names(arena, bundle),
                strings_join(arena, connection->snapshot->foreign, "\n"));
}

const char *bundle_digests(struct arena *arena, struct named_texts bundle)
{
    struct buf digests = { .arena = arena };
    EACH (file, bundle) {
        buf_printf(&digests, "%s  %s\n", digest_hex(arena, file->text), file->name);
    }
    return buf_text(&digests);
}

void bundle_call_stage(struct script *script, struct named_texts bundle)
{
    struct arena *arena = script->body.arena;
    struct strings programs = { 0 };
    script->topics |= TOPIC_FILES;
    EACH (file, bundle) {
        shell_call(&script->body, ARGV("stage_file", file->name, file->text));
        if (text_after(file->text, "#!")) {
            PUSH(arena, &programs, file->name);
        }
    }
    script_call_with(script, ARGV("stage_end", bundle_digests(arena, bundle)), programs);
}
