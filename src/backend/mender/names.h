/* The covers of a view that the host can remove, as trees of the directories that lead to them. */
#pragma once

#include "plan/view/mount.h"

struct name {
        const char *path; /* in the sandbox */
        struct name *parent, *children, *next;
        const struct mount *cover; /* NULL for a directory that only leads to some */
        bool is_backup;            /* where an editor would put a copy of a masked file */

        /* For a name with children. */
        int directory; /* -1 while there is none */
        bool is_watched, is_pinned;

        unsigned file_piece, directory_piece, pin_slot; /* numbers in the workshop; 0 until one is needed */
};

/* Returns the first root, or NULL if there is nothing to restore. A root is a bind. It is to be held open,
 * since a worker may be able to rename the directories above it. */
struct name *names_collect(struct arena *arena, const mount_list *mounts);

static inline bool is_mask(const struct mount *cover)
{
        return cover->kind == MOUNT_FILE || cover->kind == MOUNT_EMPTY;
}
