/* Turns wishes about paths, made in any order and spelling, into one ordered list of mounts.
 *
 * Links on the way to a granted path are rebuilt as links, so that each bind has a canonical source. A cover
 * names a canonical path too, and so lands in every bind that shows it, under whatever name. */
#pragma once

#include "base/scoped.h"
#include "plan/view/mount.h"

/* Of two mounts for one target, the higher rank is taken. */
enum rank {
        RANK_LINK,
        RANK_TOOL, /* left out, like a link, where the view shows it already */
        RANK_SYSTEM,
        RANK_REPOSITORY, /* of a linked worktree or a submodule */
        RANK_INPUT,
        RANK_WORKSPACE,
        RANK_READ,
        RANK_WRITE,
        RANK_VOLUME,
        RANK_HELPER, /* no cover applies */
};

/* Of two covers for one path, the later one here is taken. */
enum cover_kind {
        COVER_READ_ONLY,
        COVER_CONTENT,
        COVER_MASK,
};

struct view {
        struct arena *arena;
        LIST(struct placement) placements;
        LIST(struct cover) covers;
        const char *last_resolved;
        string_list followed; /* where each link lies that the last view_show or view_locate went through */
        const char *locked;   /* see view_locate */
        mount_list mounts;    /* the result */
};

struct grant {
        const char *path;
        const char *target; /* NULL for its own path */
        const char *within; /* if set, the canonical directory that no link may lead out of */
        enum rank rank;
        bool writable;
        bool device;
        bool optional; /* it need not exist */
        bool by_link;  /* a link that a worker could have made leads there, so it lifts no mask or rule */
};

int view_show(struct view *view, const struct grant *grant, cloche_error *error);

/* For a grant whose path gave errno. */
int fail_to_show(const struct grant *grant, cloche_error *error);

/* Refuses the places that the sandbox itself needs. */
int view_check_target(const char *target, cloche_error *error);

/* Adds a mount that has no source on the host. */
void view_place(struct view *view, struct mount mount, enum rank rank);

/* `path` is canonical; if nothing is there, there is nothing to cover. `content` is for COVER_CONTENT. */
void view_cover(struct view *view, const char *path, enum cover_kind kind, const char *content);

/* The canonical form of a path that is to be covered, or NULL. The view cannot be finished if the caller's
 * own directory bars the way: one worker could have locked it for the next to unlock. */
const char *view_locate(struct view *view, const char *path);

/* Lists a directory in search of what to cover. `listing` stays NULL if a worker can reach nothing there. */
int view_search(struct view *view, const char *directory, DIR **listing, cloche_error *error);

/* Whether a grant of this rank has named this canonical path. A writable volume counts for RANK_WRITE. */
bool view_grants(const struct view *view, const char *path, enum rank rank);

int view_finish(struct view *view, cloche_error *error);

/* The finished view's mount that holds `path`, or NULL for the bare root. */
const struct mount *view_holder(const struct view *view, const char *path);

/* Whether the finished view has the host's file at this canonical path. */
bool view_shows(const struct view *view, const char *path);
