#include "report/ci.h"

#include <string.h>

#include "base/fs.h"
#include "report/diagnostics.h"

static const char *percent_encode(struct arena *arena, const char *text, const char *special)
{
    struct buf out = { .arena = arena };
    for (const char *at = text; *at; at++) {
        buf_printf(&out, strchr(special, *at) ? "%%%02X" : "%c", *at);
    }
    return buf_text(&out);
}

static const char *with_hint(struct arena *arena, const struct diag *diag)
{
    return diag->hint ? strf(arena, "%s\nhint: %s", diag->message, diag->hint) : diag->message;
}

const char *report_annotations(struct arena *arena, const struct diags *diags,
                               const char *workspace)
{
    struct buf out = { .arena = arena };
    const char *top = workspace ? strf(arena, "%s/", path_absolute(arena, workspace)) : NULL;
    EACH (diag, *diags) {
        const char *file = top ? text_after(path_absolute(arena, diag->file), top) : NULL;
        buf_printf(&out, "::%s file=%s", severity_name(diag->severity),
                   percent_encode(arena, text_or(file, diag->file), "%\r\n:,"));
        if (diag->line) {
            buf_printf(&out, ",line=%u,col=%u,endColumn=%u", diag->line, diag->column,
                       diag->column + diag->length - 1);
        }
        buf_printf(&out, ",title=%s::%s\n", diag->code,
                   percent_encode(arena, with_hint(arena, diag), "%\r\n"));
    }
    return buf_text(&out);
}

/* With no line break or "##[" left, the text is no workflow command in a log either. */
static const char *xml(struct arena *arena, const char *text)
{
    struct buf out = { .arena = arena };
    for (const char *at = text_printable(arena, text, true); *at; at++) {
        /* XML has no U+FFFE or U+FFFF. */
        if (text_after(at, "\xEF\xBF\xBE") || text_after(at, "\xEF\xBF\xBF")) {
            buf_puts(&out, "?");
            at += 2;
        } else {
            buf_printf(&out, strchr("<>&\"'#\n", *at) ? "&#%d;" : "%c", *at);
        }
    }
    return buf_text(&out);
}

const char *report_junit(struct arena *arena, struct strings valid, const struct diags *diags,
                         bool strict)
{
    struct buf out = { .arena = arena };
    buf_printf(
        &out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"sconverge validate\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n",
        valid.len + diags->len, diags->errors + (strict ? diags->warnings : 0));
    EACH (name, valid) {
        buf_printf(&out, "    <testcase classname=\"clusters\" name=\"%s\"/>\n", xml(arena, *name));
    }
    EACH (diag, *diags) {
        const char *file = xml(arena, diag->file);
        const char *text = xml(arena, with_hint(arena, diag));
        buf_printf(&out, "    <testcase classname=\"%s\" name=\"%s %s\" file=\"%s\">\n", file,
                   xml(arena, report_place(arena, diag)), diag->code, file);
        if (strict || diag->severity == SEVERITY_ERROR) {
            buf_printf(&out, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n", diag->code,
                       xml(arena, diag->message), text);
        } else {
            buf_printf(&out, "      <system-out>warning: %s</system-out>\n", text);
        }
        buf_puts(&out, "    </testcase>\n");
    }
    buf_puts(&out, "  </testsuite>\n</testsuites>\n");
    return buf_text(&out);
}
