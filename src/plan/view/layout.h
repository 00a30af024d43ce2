/* Paths as a worker on an image will find them, worked out from the host. */
#pragma once

#include "plan/view/mount.h"
#include "plan/view/view.h"

struct layout {
        struct arena *arena;
        const char *root; /* the image's directory; NULL for an engine's */
        /* The rules that lie over the image: an unfinished view, a finished one, or neither. */
        const struct view *view;
        const struct access *access;
};

struct spot {
        const char *path;          /* in the sandbox, without links */
        const char *on_host;       /* NULL for what only the sandbox has */
        const struct rule *holder; /* the rule that holds the path; NULL if it lies in the image */
};

/* `path` is absolute and need not exist. Returns 0, or -1 with errno set. */
int layout_follow(const struct layout *layout, const char *path, struct spot *spot);

/* The host's path for this path of the worker's, or NULL with errno set. */
const char *layout_host_path(const struct layout *layout, const char *path);

/* The state of moving rules to where their targets lead in an image. The rules must come in the order of
 * path_compare. */
struct fitting {
        struct layout image;
        const char *spelled, *moved; /* the last target that lay on the image itself */
};

/* Moves one rule. Returns 1 to keep it, or 0 to drop a part of the host's system that the image has
 * itself. */
int layout_fit(struct fitting *fitting, struct rule *rule, cloche_error *error);

/* Does the same for finished mounts. An engine's image cannot be read until its container runs. */
int layout_fit_late(struct arena *arena, const char *root, mount_list *mounts, cloche_error *error);
