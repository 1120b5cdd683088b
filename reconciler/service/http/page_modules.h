/* The JavaScript modules that the status page imports. */
#pragma once

#include "base/text.h"

/* The text of the module at a path such as "/js/dom.js", or NULL. */
const char *page_module_find(const char *path);
