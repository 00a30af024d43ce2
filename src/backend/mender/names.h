/* The covers of a view that the host can remove, as trees of the directories that lead to them. */
#pragma once

#include "plan/view/mount.h"

struct name {
        const char *path; /* in the sandbox */
        struct name *parent, *children, *next;
        const struct mount *cover; /* NULL for a directory that only leads to some */
        bool is_backup;            /* where an editor would put a copy of a masked file */

        /* For a cover from the lookout, which is then `cover`. */
        struct mount late;           /* owns its `source` */
        const struct mount *planned; /* the read-only rule that it has displaced, or NULL */
        bool is_unplanned;           /* only such covers have led to this name */
        bool is_on_grant;            /* it is mounted on a file that was granted by itself */
        bool is_idle;                /* all such covers at and below it were lifted, and it has no others */

        /* For a name with children. */
        int directory; /* -1 while there is none */
        bool is_watched, is_pinned;

        unsigned file_piece, directory_piece, pin_slot; /* numbers in the workshop; 0 until one is needed */
};

/* Returns the first root, or NULL if there is nothing to restore. A root is a bind. It is to be held open,
 * since a worker may be able to rename the directories above it. With `expects_more`, each granted directory
 * is one, and so is /. */
struct name *names_collect(struct arena *arena, const mount_list *mounts, bool expects_more);

/* The name of a path below one of the roots. It is added if need be. NULL if memory has run out. */
struct name *names_reach(struct arena *arena, struct name *roots, const char *path);

static inline bool is_mask(const struct mount *cover)
{
        return cover->kind == MOUNT_FILE || cover->kind == MOUNT_EMPTY;
}
