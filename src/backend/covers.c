#include "backend/covers.h"

#include "base/file.h"
#include "base/lookup.h"
#include "base/path.h"
#include "base/scoped.h"

int cover_open(struct arena *arena, int root, const char *path, struct mount *cover, mount_list *lost)
{
        scoped_fd int point = open_canonical(root, path);
        struct file_mark found = { 0 };

        if (point < 0 ? errno != ENOENT && errno != ENOTDIR : file_mark_read(point, "", 0, &found) < 0)
                return -1;
        /* A cover without an inode was planned before its folder existed, so there is no file to follow. */
        if (cover->kind != MOUNT_PIN && cover->mark.inode && !file_mark_equal(&found, &cover->mark))
                list_add(arena, lost, *cover);
        errno = ENOENT;
        if (point < 0)
                return -1;
        cover->mark = found;
        cover->directory = S_ISDIR(found.type);
        if (cover->kind == MOUNT_EMPTY || cover->kind == MOUNT_FILE)
                cover->kind = cover->directory ? MOUNT_EMPTY : MOUNT_FILE;
        return take_fd(&point);
}

bool is_removed(int point)
{
        struct stat status;

        return fstat(point, &status) == 0 && status.st_nlink == 0;
}

struct search {
        struct arena *arena;
        const mount_list *mounts;
        const struct mount *bind;
        const mount_list *lost; /* by inode */
        mount_list *moved;
};

static int compare_inodes(const void *left, const void *right)
{
        const struct mount *a = left, *b = right;

        return (a->mark.inode > b->mark.inode) - (a->mark.inode < b->mark.inode);
}

/* Whether a later mount stands in front of this part of the bind. */
static bool is_hidden(const struct search *search, const char *target)
{
        list_each (mount, search->mounts) {
                const char *below = path_below(target, mount->target);

                /* A cover for this very name does not count: it may have been skipped while the file was
                 * away. */
                if (mount > search->bind && below && mount->kind != MOUNT_REBIND &&
                    (*below || !mount->covered))
                        return true;
        }
        return false;
}

static void follow_to(const struct search *search, const char *folder, const struct dirent *entry)
{
        const struct mount *lost = bsearch(&(struct mount){ .mark.inode = entry->d_ino }, search->lost->items,
                                           search->lost->count, sizeof *lost, compare_inodes);
        struct file_mark mark;

        if (!lost)
                return;
        struct mount cover = *lost;
        cover.covered = path_join(search->arena, folder, entry->d_name);
        cover.target = path_join(search->arena, search->bind->target,
                                 path_below(cover.covered, search->bind->source));
        if (cover.kind == MOUNT_REBIND)
                cover.source = cover.covered;
        if (looked_up(search->arena,
                      file_mark_read(AT_FDCWD, cover.covered, AT_SYMLINK_NOFOLLOW, &mark) == 0) &&
            file_mark_equal(&mark, &lost->mark) && !is_hidden(search, cover.target))
                list_add(search->arena, search->moved, cover);
}

static void search_folder(const struct search *search, const char *folder)
{
        scoped_dir DIR *listing = opendir(folder);
        string_list children = { 0 };

        if (!looked_up(search->arena, listing))
                return;
        for (struct dirent *entry; (entry = next_entry(search->arena, listing));) {
                struct stat status;

                if (same(entry->d_name, ".") || same(entry->d_name, ".."))
                        continue;
                follow_to(search, folder, entry);
                if (entry->d_type == DT_DIR ||
                    (entry->d_type == DT_UNKNOWN &&
                     fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                     S_ISDIR(status.st_mode)))
                        list_add(search->arena, &children, path_join(search->arena, folder, entry->d_name));
        }
        /* The listing is closed before descending, so that a deep tree takes no more descriptors than a flat
         * one. */
        closedir(listing);
        listing = NULL;
        list_each (child, &children)
                search_folder(search, *child);
}

int covers_follow(struct arena *arena, const mount_list *mounts, mount_list *lost, mount_list *moved,
                  cloche_error *error)
{
        list_sort(lost, compare_inodes);
        list_each (bind, mounts)
                if (lost->count && bind->kind == MOUNT_BIND && bind->granted && bind->directory &&
                    !path_below(bind->target, PIN_DIRECTORY))
                        search_folder(&(struct search){ arena, mounts, bind, lost, moved }, bind->source);
        return arena_check(arena, 0, error);
}

int covers_update(struct arena *arena, mount_list *mounts, cloche_error *error)
{
        mount_list kept = { 0 }, lost = { 0 };

        list_each (planned, mounts) {
                struct mount mount = *planned;
                scoped_fd int point = -1;

                if (!lies_on_host(&mount) ||
                    (point = cover_open(arena, AT_FDCWD, mount.covered, &mount, &lost)) >= 0)
                        list_add(arena, &kept, mount);
                else if (errno != ENOENT)
                        return fail_errno(error, "cannot mount on %s", mount.target);
        }
        size_t in_place = kept.count;
        bool any_gone = lost.count || in_place < mounts->count;

        TRY(covers_follow(arena, mounts, &lost, &kept, error));
        *mounts = kept;
        return kept.count > in_place ? COVERS_MOVED : any_gone ? COVERS_GONE : COVERS_UNCHANGED;
}
