/* One step in building a worker's view of the file system. Back ends take the steps in order, onto an empty
 * root. */
#pragma once

#include "base/arena.h"

/* {worker} in a sandbox. */
#define SANDBOX_PRIVATE_DIRECTORY "/worker"

enum mount_kind {
        MOUNT_BIND,   /* the host's `source`, with the mounts below it */
        MOUNT_DEVICE, /* the same for a device */
        MOUNT_REBIND, /* what is at `target` already, so that it cannot be renamed; on the host it is `source`
                       */
        MOUNT_LINK,   /* a link whose text is `source` */
        MOUNT_SCRATCH,   /* an empty directory in memory */
        MOUNT_EMPTY,     /* an empty read-only directory, but for the mount points of later steps */
        MOUNT_FILE,      /* a read-only file whose content is `source` */
        MOUNT_PRIVATE,   /* the private directory */
        MOUNT_PROC,      /* a fresh /proc */
        MOUNT_TERMINALS, /* a fresh /dev/pts */
};

struct mount {
        enum mount_kind kind;
        bool writable;
        bool directory;
        bool granted; /* the user's and not the system's, so ID-mapped when root launches */
        bool create;  /* the target lies in a directory of Cloche's own, where a mount point may be made */
        const char *source, *target;
};

typedef LIST(struct mount) mount_list;

/* A root file system to lay the mounts on, in place of an empty root. */
struct image {
        const char *root;   /* its directory in the store; NULL for none, or for an engine's own */
        const char *digest; /* NULL for none */
};
