/* Texts as lists of words. */
#pragma once

#include "base/arena.h"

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
