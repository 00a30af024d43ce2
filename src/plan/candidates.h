/* Several sources may want to set one variable. Each proposes a candidate, and one of them wins. */
#pragma once

#include "plan/planner.h"

/* Where a candidate for a variable comes from. For one name they are weighed in this order. */
enum origin {
        ORIGIN_DEFAULT,
        ORIGIN_FIXED,
        ORIGIN_REGIONAL, /* a time zone or a locale that needs no --override */
        ORIGIN_OVERRIDE,
        ORIGIN_ENTRY,
        ORIGIN_NETWORK,
};

struct candidate {
        struct variable variable;
        enum origin origin;
        bool from_file;
        size_t position;
};

typedef LIST(struct candidate) candidate_list;

/* Fills the plan's variables with the winners, or refuses a conflict. */
int choose_variables(struct planner *planner, candidate_list *candidates, cloche_error *error);

/* C and C.UTF-8, which are the same on every system. */
static inline bool is_standard_locale(const char *value)
{
        return same(value, "C") || same(value, "C.UTF-8");
}
