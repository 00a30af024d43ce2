#include "backend/mender/workshop.h"

#include <sched.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/path.h"

/* The mender's pins lie here, below a directory that only a capability opens. The kernel keeps fs/nfsd empty
 * in every /proc. */
#define PINS_POINT "proc/fs/nfsd"

struct workshop workshop_for(int root, int view)
{
        /* No limit on the store's size, and no other owner for its files. */
        static const struct order plain;
        struct workshop workshop = {
                root, view, .self = -1, .namespace = -1, .pins = -1, builder_for(&plain)
        };

        workshop.builder.pieces = 1;
        return workshop;
}

static int enter(struct workshop *workshop)
{
        if (workshop->namespace >= 0)
                return setns(workshop->namespace, CLONE_NEWNS);
        /* A thread may change its namespace only once it has a root of its own. */
        TRY(unshare(CLONE_FS));
        TRY(setns(workshop->view, CLONE_NEWNS));
        TRY(unshare(CLONE_NEWNS));
        TRY(workshop->namespace = openat(workshop->self, "ns/mnt", O_RDONLY | O_CLOEXEC));
        return create_store(&workshop->builder, NULL);
}

static int attach(int tree, int directory, const char *name)
{
        scoped_fd int owned = tree;

        TRY(owned);
        TRY(set_attributes(owned, MOUNT_ATTR_RDONLY, -1));
        return move_mount(owned, "", directory, name, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* Runs in the workshop. A name keeps its pieces, so that the store does not grow each time a file is
 * saved. */
static int clone_mask(struct builder *builder, struct name *name, bool is_directory)
{
        unsigned *piece = is_directory ? &name->directory_piece : &name->file_piece;

        if (*piece)
                return clone_tree(builder->store, numeral_of(*piece).text);
        *piece = builder->pieces;
        return new_piece(builder,
                         &(struct mount){ .directory = is_directory, .source = name->cover->source });
}

int workshop_cover(struct workshop *workshop, struct name *name, int point, bool is_directory)
{
        if (!is_mask(name->cover))
                return attach(clone_tree(point, ""), point, "");
        TRY(enter(workshop));
        scoped_fd int mask = clone_mask(&workshop->builder, name, is_directory);
        TRY(mask);
        TRY(setns(workshop->view, CLONE_NEWNS));
        return attach(take_fd(&mask), point, "");
}

/* Whether a mount call has failed because the host has just replaced the file. */
static bool has_lost_point(void)
{
        return errno == EINVAL || errno == ENOENT;
}

static bool shows_piece(const struct workshop *workshop, int point, unsigned piece)
{
        struct stat found, stored;

        return piece && fstat(point, &found) == 0 &&
               fstatat(workshop->builder.store, numeral_of(piece).text, &stored, 0) == 0 &&
               is_same_file(&found, &stored);
}

/* How often the view shows a piece, or -1. */
static int count_mounts(const struct workshop *workshop, unsigned piece)
{
        scoped_fd int table = openat(workshop->self, "mountinfo", O_RDONLY | O_CLOEXEC);
        scoped_buffer struct buffer text = { 0 };
        struct stat store;
        char fields[64];
        int count = 0;

        TRY(table);
        TRY(fstat(workshop->builder.store, &store));
        TRY(read_stream(table, "the mounts", MOUNT_TABLE_LIMIT, &text, NULL));
        snprintf(fields, sizeof fields, " %u:%u /%u ", major(store.st_dev), minor(store.st_dev), piece);
        for (const char *at = buffer_bytes(&text).data; (at = strstr(at, fields)); at++)
                count++;
        return count;
}

/* In one write, so that a reader finds empty lines and not the old text's end after a shorter one. */
static int overwrite(int file, const char *text)
{
        scoped_buffer struct buffer padded = { 0 };
        struct stat old;

        TRY(fstat(file, &old));
        buffer_append(&padded, text, strlen(text));
        while (*text && !padded.exhausted && padded.size < (size_t)old.st_size)
                buffer_append(&padded, "\n", 1);
        errno = ENOMEM;
        TRY(padded.exhausted ? -1 : write_all(file, padded.data, padded.size));
        return ftruncate(file, (off_t)strlen(text));
}

/* In place, since taking the mount off would show the host's file, and mounts on top would pile up. */
int workshop_rewrite(struct workshop *workshop, struct name *name, int point)
{
        const int mounts = count_mounts(workshop, name->file_piece);
        const int mounts_at_name = shows_piece(workshop, point, name->file_piece);

        TRY(mounts);
        if (mounts > mounts_at_name) {
                name->file_piece = 0;
                return 0;
        }
        scoped_fd int file =
                openat(workshop->builder.store, numeral_of(name->file_piece).text, O_WRONLY | O_CLOEXEC);
        TRY(file);
        return overwrite(file, name->cover->source);
}

int workshop_replace_stray(struct workshop *workshop, struct name *name, int point)
{
        struct stat store, found;

        if (point < 0 || workshop->builder.store < 0)
                return 0;
        TRY(fstat(workshop->builder.store, &store));
        TRY(fstat(point, &found));

        const bool is_piece = found.st_dev == store.st_dev && S_ISREG(found.st_mode);
        const bool both_are_empty = !found.st_size && !*name->cover->source;
        if (!is_piece || both_are_empty || shows_piece(workshop, point, name->file_piece))
                return 0;
        return workshop_cover(workshop, name, point, false) == 0 || has_lost_point() ? 0 : -1;
}

int workshop_uncover(const struct workshop *workshop, const struct name *name)
{
        const char *entry = path_name(name->path);
        struct stat store, found;

        if (workshop->builder.store < 0)
                return 0;
        TRY(fstat(workshop->builder.store, &store));
        while (fchdir(name->parent->directory) == 0 && lstat(entry, &found) == 0 &&
               found.st_dev == store.st_dev)
                if (umount2(entry, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
                        return has_lost_point() ? 0 : -1;
        return 0;
}

/* The worker owns the directory, but cannot change its mode on a read-only mount. */
static int make_room_for_pins(struct workshop *workshop)
{
        TRY(enter(workshop));
        TRY(mkdirat(workshop->builder.store, "pins", 0));
        TRY(workshop->pins = clone_tree(workshop->builder.store, "pins"));
        TRY(setns(workshop->view, CLONE_NEWNS));
        return attach(fcntl(workshop->pins, F_DUPFD_CLOEXEC, 0), workshop->root, PINS_POINT);
}

int workshop_unpin(struct workshop *workshop, const struct name *name)
{
        TRY(fchdir(workshop->pins));
        while (umount2(numeral_of(name->pin_slot).text, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
                continue;
        return 0;
}

/* As in plan/view/mount.c, the directory becomes a mount point in a second bind. */
int workshop_pin(struct workshop *workshop, struct name *name)
{
        char path[32];
        const char *slot = path + strlen("pins/");

        if (workshop->pins < 0)
                TRY(make_room_for_pins(workshop));
        if (!name->pin_slot)
                name->pin_slot = workshop->builder.pieces++;
        snprintf(path, sizeof path, "pins/%u", name->pin_slot);
        if (mkdirat(workshop->builder.store, path, 0700) < 0 && errno != EEXIST)
                return -1;
        TRY(workshop_unpin(workshop, name));
        TRY(attach(clone_tree(name->directory, ""), workshop->pins, slot));
        return attach(clone_tree(name->directory, ""), workshop->pins, slot);
}
