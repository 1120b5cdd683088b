#include "source/unified_diff.h"

#include <string.h>

#include "base/map.h"
#include "slurm/redact.h"
#include "source/repository.h"

/*
 * The real texts are compared, so that a changed secret shows as a changed line. What is printed
 * comes from the redacted lines alone.
 */
struct diff_writer {
    struct buf out;
    struct redacted before, after;
    struct map old_secrets;
    bool hides_change; /* in the run of added lines that is being written */
};

/* Anyone can make a command look like a secret, so a reviewer is told where to look. */
static void end_added_lines(struct diff_writer *writer)
{
    if (writer->hides_change) {
        buf_puts(&writer->out, HIDDEN_CHANGE "\n");
    }
    writer->hides_change = false;
}

/* libgit2's own header ends with a line of the file, which could hold a secret. */
static int put_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    (void)delta;
    struct diff_writer *writer = context;
    end_added_lines(writer);
    buf_printf(&writer->out, "@@ -%d,%d +%d,%d @@\n", hunk->old_start, hunk->old_lines,
               hunk->new_start, hunk->new_lines);
    return 0;
}

static int put_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                    const git_diff_line *line, void *context)
{
    (void)delta, (void)hunk;
    struct diff_writer *writer = context;
    if (line->origin == '+') {
        const char *hidden = writer->after.hidden.items[line->new_lineno - 1];
        writer->hides_change |= *hidden && !map_get(&writer->old_secrets, hidden);
    } else if (strchr(" -", line->origin)) {
        end_added_lines(writer);
    }
    if (!strchr(" +-", line->origin)) {
        buf_puts(&writer->out, "\\ No newline at end of file\n");
        return 0;
    }
    const char *old =
        line->old_lineno > 0 ? writer->before.lines.items[line->old_lineno - 1] : NULL;
    const char *new = line->new_lineno > 0 ? writer->after.lines.items[line->new_lineno - 1] : NULL;
    /* A line that both sides have may be part of a secret on only one of them. */
    const char *shown = old && new && !text_equal(old, new) ? REDACTED : text_or(old, new);
    buf_printf(&writer->out, "%c%s\n", line->origin, text_or(shown, ""));
    return 0;
}

const char *unified_diff(struct arena *arena, const char *name, const char *before,
                         const char *after)
{
    SCOPED_ARENA(scratch);
    const char *old = text_or(before, "");
    const char *new = text_or(after, "");
    struct diff_writer writer = {
        .out.arena = scratch,
        .before = redact_text(scratch, old),
        .after = redact_text(scratch, new),
    };
    EACH (hidden, writer.before.hidden) {
        map_put(scratch, &writer.old_secrets, *hidden, *hidden);
    }
    const git_diff_options options = { .version = GIT_DIFF_OPTIONS_VERSION,
                                       .flags = GIT_DIFF_FORCE_TEXT,
                                       .context_lines = 3 };
    struct error err;
    if (repository_start_library(&err) < 0 ||
        git_diff_buffers(old, strlen(old), name, new, strlen(new), name, &options, NULL, NULL,
                         put_hunk, put_line, &writer) < 0 ||
        !writer.out.len) {
        return NULL;
    }
    end_added_lines(&writer);
    return strf(arena, "--- %s\n+++ %s\n%s", before ? strf(scratch, "a/%s", name) : "/dev/null",
                after ? strf(scratch, "b/%s", name) : "/dev/null", buf_text(&writer.out));
}
