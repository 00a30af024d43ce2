/* The parts of a view that is not finished yet. */
#pragma once

#include "plan/view/view.h"

struct placement {
        struct mount mount;
        enum rank rank;
        size_t number; /* from 1, in the order of arrival */
        size_t within; /* for a cover: the number of the bind that it was made for; else 0 */
        enum cover_kind cover;
};

struct cover {
        const char *path, *content;
        enum cover_kind kind;
        bool directory;
};
