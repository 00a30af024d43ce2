/* Texts as lists of words. */
#pragma once

#include "base/arena.h"

/* What follows a limit's name in a sentence: "memory limit", but "output-limit". */
static inline const char *limit_noun(const char *name)
{
        return ends_with(name, "limit") ? "" : " limit";
}

/* Leaves out the empty ones. */
static inline string_list split_words(struct arena *arena, const char *text, const char *separators)
{
        string_list words = { 0 };

        for (size_t size; *(text += strspn(text, separators)); text += size) {
                size = strcspn(text, separators);
                list_add(arena, &words, arena_copy(arena, (struct bytes){ text, size }));
        }
        return words;
}
