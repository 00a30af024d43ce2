/* The parts of a view that is not finished yet. */
#pragma once

#include "plan/view/view.h"

struct placement {
        struct mount mount;
        enum rank rank;
        bool by_link;  /* see struct grant */
        size_t number; /* from 1, in the order of arrival */
        size_t within; /* for a cover: the number of the bind that it was made for; else 0 */
        enum cover_kind cover;
};

struct cover {
        const char *path, *content;
        enum cover_kind kind;
        struct file_mark mark;
        bool is_public; /* for COVER_CONTENT: every user can read the file */
        bool is_placed; /* some bind shows its path */
};

/* The index of the first of the sorted covers that is `path` or comes after it. */
size_t first_cover_from(const struct view *view, const char *path);

/* Appends the pins to the view's mounts, and says whether any are needed. The sandbox's /proc must come next.
 */
bool add_pins(struct view *view);
