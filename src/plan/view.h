/* Turns wishes about paths, made in any order and spelling, into one ordered list of mounts.
 *
 * Links on the way to a granted path are rebuilt as links, so that each bind has a canonical source. A cover
 * names a canonical path too, and so lands in every bind that shows it, under whatever name. */
#pragma once

#include "plan/mount.h"

/* Of two mounts for one target, the higher rank is taken. */
enum rank {
        RANK_LINK,
        RANK_TOOL, /* left out, like a link, where the view shows it already */
        RANK_SYSTEM,
        RANK_INPUT,
        RANK_WORKSPACE,
        RANK_READ,
        RANK_WRITE,
        RANK_VOLUME,
        RANK_HELPER, /* no cover applies */
};

/* Of two covers for one path, the later one here is taken. */
enum cover_kind {
        COVER_PIN, /* cannot be renamed */
        COVER_READ_ONLY,
        COVER_CONTENT,
        COVER_MASK,
};

struct view {
        struct arena *arena;
        LIST(struct placement) placements;
        LIST(struct cover) covers;
        mount_list mounts; /* the result */
};

struct grant {
        const char *path;
        const char *target; /* NULL for its own path */
        enum rank rank;
        bool writable;
        bool device;
        bool optional; /* it need not exist */
};

int view_show(struct view *view, const struct grant *grant, cloche_error *error);

/* Refuses the places that the sandbox itself needs. */
int view_check_target(const char *target, cloche_error *error);

/* Adds a mount that has no source on the host. */
void view_place(struct view *view, struct mount mount, enum rank rank);

/* `path` is canonical; if nothing is there, there is nothing to cover. `content` is for COVER_CONTENT. */
void view_cover(struct view *view, const char *path, enum cover_kind kind, const char *content);

int view_finish(struct view *view, cloche_error *error);

/* The finished view's mount that holds `path`, or NULL for the bare root. */
const struct mount *view_holder(const struct view *view, const char *path);
