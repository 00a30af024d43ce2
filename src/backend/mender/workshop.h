/* Mounts covers and pins in a view in which a worker is running.
 *
 * A mask is a copy of a mount from a store (see builder.h), and the kernel copies only mounts of the current
 * namespace. The worker must not reach the store, so it lies in a second namespace, the workshop. */
#pragma once

#include "backend/builder.h"
#include "backend/mender/names.h"

struct workshop {
        int root, view; /* the sandbox's root and mount namespace */
        int self;       /* the mender's directory in /proc, which the sandbox's /proc may lack */
        /* These are made when they are first needed. */
        int namespace, pins;
        struct builder builder;
};

struct workshop workshop_for(int root, int view);

/* Mounts the name's cover on `point`, the file that has the name now. Returns 0, or -1 with errno set. */
int workshop_cover(struct workshop *workshop, struct name *name, int point, bool is_directory);

/* A mask is a piece of the store, and follows a file that the host moves. For the next two, `point` is what
 * the name shows now, or -1. They set errno. */

/* Gives the name's piece the text of its cover. If a moved file shows that piece too, the name gives it up.
 */
int workshop_rewrite(struct workshop *workshop, struct name *name, int point);

/* Mounts the name's own piece if `point` is some other. */
int workshop_replace_stray(struct workshop *workshop, struct name *name, int point);

/* Takes off the name each mask that was made here. Sets errno. */
int workshop_uncover(const struct workshop *workshop, const struct name *name);

/* Keeps the worker from renaming the name's directory, and lets go of the one before it. Sets errno. */
int workshop_pin(struct workshop *workshop, struct name *name);

/* Sets errno. */
int workshop_unpin(struct workshop *workshop, const struct name *name);
