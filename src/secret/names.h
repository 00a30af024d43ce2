/* The names that an env file may hold, and those of them that mean something to Cloche. */
#pragma once

#include "base/text.h"

#define IMPORTED_NAME_PATTERN "[A-Za-z_][A-Za-z0-9_.-]*"

/* The size of the name at the start of `text`, or 0. */
size_t imported_name_size(struct bytes text);

static inline bool is_imported_name(struct bytes text)
{
        return text.size && imported_name_size(text) == text.size;
}

/* LC_TIME and the other parts of a locale that LC_ALL stands for. */
bool is_locale_category(const char *name);

/* TZ, LANG, LC_ALL or a category. */
bool is_regional_name(const char *name);
