#include "plan/script_wait.h"

#include "base/digest.h"
#include "plan/state.h"

const char *script_wait_format(struct arena *arena, const char *cause, struct strings job_ids,
                               const struct state *desired, struct strings files)
{
    struct buf record = { .arena = arena };
    buf_printf(&record, "cause %s\n", strings_join(arena, strings_split(arena, cause, "\n"), " "));
    EACH (id, job_ids) {
        buf_printf(&record, "job %s\n", *id);
    }
    EACH (name, files) {
        buf_printf(&record, "file %s %s\n", *name,
                   digest_hex(arena, text_or(state_file_text(desired, *name), "")));
    }
    return buf_text(&record);
}

struct script_wait script_wait_parse(struct arena *arena, const char *record)
{
    struct script_wait wait = { 0 };
    const struct strings lines = strings_split(arena, record, "\n");
    EACH (line, lines) {
        const struct strings words = strings_split(arena, *line, " ");
        if (text_after(*line, "cause ")) {
            wait.cause = text_printable(arena, text_after(*line, "cause "), false);
        } else if (words.len == 2 && text_equal(words.items[0], "job")) {
            map_put(arena, &wait.job_ids, words.items[1], words.items[1]);
        } else if (words.len == 3 && text_equal(words.items[0], "file")) {
            PUSH(arena, &wait.digests, { .name = words.items[1], .text = words.items[2] });
        }
    }
    wait.all_jobs = !wait.job_ids.len;
    return wait;
}

bool script_wait_matches(const struct named_text *digest, const char *text)
{
    SCOPED_ARENA(arena);
    return text_equal(digest->text, digest_hex(arena, text_or(text, "")));
}
