/* One step in building a worker's view of the file system. Back ends take the steps in order, onto an empty
 * root. */
#pragma once

#include "plan/view/rule.h"

/* Where pins lie, before a later mount on the same path puts them out of reach; see mount.c. */
#define PIN_DIRECTORY "/proc"

enum mount_kind {
        MOUNT_BIND,      /* the host's `source`, with the mounts below it */
        MOUNT_DEVICE,    /* the same for a device */
        MOUNT_REBIND,    /* what is at `target` already, read-only; on the host it is `source` */
        MOUNT_PIN,       /* the same, made only to keep the directory from being renamed */
        MOUNT_LINK,      /* a link whose text is `source` */
        MOUNT_SCRATCH,   /* an empty directory in memory */
        MOUNT_FOLDER,    /* a plain directory inside a MOUNT_SCRATCH, and not a mount */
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
        bool granted;   /* a grant of the user's, which is ID-mapped when root launches */
        bool create;    /* the target lies in a directory of Cloche's own, where a mount point may be made */
        bool stands_in; /* see struct rule */
        struct file_mark mark; /* of `covered`, when the plan was made; none for a pin */
        const char *source, *target;
        /* Set for a cover, that is a mask, a filtered file, a read-only rule or a pin: its path on the host.
         */
        const char *covered;
        struct layered staged; /* see struct rule */
};

/* Whether this is a cover that is mounted on the host's file. The host removes such a cover when it
 * replaces the file, and the mender then restores it. */
static inline bool lies_on_host(const struct mount *mount)
{
        return mount->covered && !mount->create && !mount->staged.layer;
}

/* Like lies_on_host, but also true for a cover in a layer and for a stand-in, which are never restored. */
static inline bool is_on_hosts_file(const struct mount *mount)
{
        return (mount->covered || mount->stands_in) && !mount->create;
}

typedef LIST(struct mount) mount_list;

struct mount mount_of(const struct rule *rule, bool create);

/* The steps that give a worker this access. They borrow its strings. */
mount_list mounts_for(const struct access *access, struct arena *arena);
