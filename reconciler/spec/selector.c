#include "spec/selector.h"

static bool has_label(struct named_texts labels, const char *pair)
{
    EACH (label, labels) {
        const char *rest = text_after(pair, label->name);
        if (rest && *rest == '=' && text_equal(rest + 1, label->text)) {
            return true;
        }
    }
    return false;
}

bool selector_matches(const struct selector *selector, const char *name, struct named_texts labels)
{
    EACH (pair, selector->labels) {
        if (!has_label(labels, *pair)) {
            return false;
        }
    }
    return !selector->names.len || strings_contain(selector->names, name);
}
