/* Finding the name that a mistyped one was meant to be. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct suggestion {
        struct bytes typed;
        const char *name; /* NULL while nothing is near enough */
        size_t distance;
};

void suggestion_consider(struct suggestion *best, const char *name);

/* An error with the suggestion, spelled as an option or as a launch file's key. */
void error_unknown_option(const struct suggestion *best, bool is_key, cloche_error *error);

#define fail_unknown_option(...) (error_unknown_option(__VA_ARGS__), -1)
