/* For walking through text that has no NUL at its end. */
#pragma once

#include "base/text.h"

static inline struct bytes between(const char *start, const char *end)
{
        return (struct bytes){ start, (size_t)(end - start) };
}

static inline bool is_one_of(char c, const char *set)
{
        return c && strchr(set, c);
}

static inline const char *skip_over(const char *at, const char *end, const char *set)
{
        while (at < end && is_one_of(*at, set))
                at++;
        return at;
}

static inline const char *skip_to(const char *at, const char *end, const char *set)
{
        while (at < end && !is_one_of(*at, set))
                at++;
        return at;
}
