/* The names that users give to sandboxes and stages, which become the names of files. */
#pragma once

#include <string.h>

#include "base/error.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum {
        LONGEST_GIVEN_NAME = 64,
};

/* `kind` is "sandbox" or "stage". */
static inline int check_given_name(const char *kind, const char *name, cloche_error *error)
{
        if (name && strspn(name, NAME_LETTERS) && !name[strspn(name, NAME_LETTERS "_.-")] &&
            strlen(name) <= LONGEST_GIVEN_NAME)
                return 0;
        return fail(error,
                    "a %s's name has up to %d letters, digits and _.-, and starts with a letter or digit",
                    kind, LONGEST_GIVEN_NAME);
}
