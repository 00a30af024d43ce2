/* Paths as a worker on an image will find them, worked out from the host. */
#pragma once

#include "plan/view/mount.h"
#include "plan/view/view.h"

struct layout {
        struct arena *arena;
        const char *root; /* the image's directory; NULL for an engine's */
        /* What lies over it: a view that is not finished, a finished one, or neither. */
        const struct view *view;
        const struct access *access;
};

struct spot {
        const char *path;          /* in the sandbox, without links */
        const char *on_host;       /* NULL for what only the sandbox has */
        const struct rule *holder; /* NULL for the image */
};

/* `path` is absolute and need not exist. Returns 0, or -1 with errno set. */
int layout_follow(const struct layout *layout, const char *path, struct spot *spot);

/* Where the host has it, or NULL with errno set. */
const char *layout_host_path(const struct layout *layout, const char *path);

/* Moves rules to where their targets lead in an image. They come in the order of path_compare. */
struct fitting {
        struct layout image;
        const char *spelled, *moved; /* the last target that lay on the image itself */
};

/* Returns 1, or 0 for a part of the host's system that the image has itself, and that is to be left out. */
int layout_fit(struct fitting *fitting, struct rule *rule, cloche_error *error);

/* For an engine's image, which nobody sees until the view is finished and the container runs. */
int layout_fit_late(struct arena *arena, const char *root, mount_list *mounts, cloche_error *error);
