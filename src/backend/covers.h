/* The host goes on working between the plan and the mounts, so a path that is to be covered may have changed.
 *
 *   removed                  nothing is left to cover
 *   replaced by any file     the new file is covered
 *   renamed                  the cover follows, as a mount would have a moment later
 *   replaced by a link       the launch fails, because the link could lead the cover astray */
#pragma once

#include "plan/view/mount.h"

/* Opens `path`, where `cover` is due, and fits `cover` to what is there. If the planned file is not, the
 * cover as planned is added to `lost`. Returns a descriptor, or -1 with errno set: ENOENT if nothing is
 * there. */
int cover_open(struct arena *arena, int root, const char *path, struct mount *cover, mount_list *lost);

/* Whether the file has lost its last name since it was opened. */
bool is_removed(int point);

/* Searches the directories that `mounts` grant for the files of `lost`, and adds a cover for each new name to
 * `moved`. */
int covers_follow(struct arena *arena, const mount_list *mounts, mount_list *lost, mount_list *moved,
                  cloche_error *error);

enum cover_change {
        COVERS_UNCHANGED,
        COVERS_GONE, /* some files were removed or replaced */
        COVERS_MOVED,
};

/* Both steps for a whole view, for an engine that mounts by path. Returns a cover_change, or -1. */
int covers_update(struct arena *arena, mount_list *mounts, cloche_error *error);
