#include "secret/names.h"

#include "base/scoped.h"
#include "secret/shapes.h"

size_t imported_name_size(struct bytes text)
{
        size_t size = 0;

        for (; size < text.size; size++) {
                char c = text.data[size];

                if (size ? !is_word_character(c) : !is_letter(c) && c != '_')
                        break;
        }
        return size;
}

/* This goes by a list, because other names that start with LC_ may hold anything, even secrets. */
bool is_locale_category(const char *name)
{
        static const char *const categories[] = { "ADDRESS",     "COLLATE",  "CTYPE",     "IDENTIFICATION",
                                                  "MEASUREMENT", "MESSAGES", "MONETARY",  "NAME",
                                                  "NUMERIC",     "PAPER",    "TELEPHONE", "TIME" };
        const char *category = after(name, "LC_");

        for (size_t i = 0; category && i < COUNT(categories); i++)
                if (same(category, categories[i]))
                        return true;
        return false;
}

bool is_regional_name(const char *name)
{
        return same(name, "TZ") || same(name, "LANG") || same(name, "LC_ALL") || is_locale_category(name);
}
