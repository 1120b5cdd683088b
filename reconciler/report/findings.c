#include "report/findings.h"

#include "slurm/hostlist.h"

void report_findings(struct page *page, const struct examined *cluster)
{
    struct arena *arena = page->text.arena;
    size_t serious = 0;
    EACH (finding, cluster->findings) {
        serious += finding->serious;
    }
    size_t minor = cluster->findings.len - serious;
    page_print(page, INK_BOLD, "%s (%s): ", cluster->name, cluster->provider);
    page_print(page, serious ? INK_RED : INK_GREEN, "%s",
               serious ? text_count(arena, serious, "problem") : "no problem found");
    if (minor) {
        page_print(page, INK_PLAIN, ", %s", text_count(arena, minor, "note"));
    }
    page_end_line(page);
    EACH (finding, cluster->findings) {
        page_paragraph(page, 2, finding->serious ? INK_RED : INK_YELLOW,
                       finding->serious ? "problem:" : "note:",
                       strf(arena, "%s%s%s", hostlist_fold(arena, finding->hosts),
                            finding->hosts.len ? ": " : "", finding->problem));
        page_paragraph(page, 4, INK_BOLD, "next:", finding->next);
    }
}
