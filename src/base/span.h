/* strspn and strcspn, for text that has no NUL at its end. */
#pragma once

#include <stdbool.h>
#include <string.h>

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
