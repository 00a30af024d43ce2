/* Finds the folders that have changed. A launch in a large workspace pays one stat for each folder here,
 * so that is made as cheap as it can be. */
#include "plan/survey/atlas.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/parallel.h"

enum {
        FOLDERS_PER_TURN = 64,
        FOLDERS_PER_THREAD = 256, /* fewer folders take less time than starting a thread */
        SIBLINGS_WORTH_OPENING = 8,
};

struct check {
        struct atlas *atlas;
        const char *root;
        atomic_size_t next, gone;
};

/* Siblings lie in a row. Returns the index after the last of them, or `limit`. */
static size_t end_of_siblings(const struct atlas *atlas, size_t start, size_t limit)
{
        const struct folder *first = atlas_folder(atlas, start);
        size_t end = start + 1;

        while (end < limit && atlas_folder(atlas, end)->name_start == first->name_start &&
               memcmp(atlas->text.data + atlas_folder(atlas, end)->path, atlas->text.data + first->path,
                      first->name_start) == 0)
                end++;
        return end;
}

static int open_parent(const struct atlas *atlas, int root, const struct folder *folder)
{
        char path[PATH_MAX];

        *(char *)mempcpy(path, atlas->text.data + folder->path, folder->name_start) = '\0';
        return open_canonical(root, path);
}

/* Many siblings are looked up from their parent, which spares the kernel the rest of their paths. */
static void check_siblings(struct check *check, int root, size_t start, size_t end)
{
        struct folder *first = atlas_folder(check->atlas, start);
        bool worth_opening = first->name_start && end - start >= SIBLINGS_WORTH_OPENING;
        scoped_fd int parent = worth_opening ? open_parent(check->atlas, root, first) : -1;
        const char *text = check->atlas->text.data + (parent < 0 ? 0 : first->name_start);
        struct stat status;

        for (struct folder *folder = first; folder < first + (end - start); folder++) {
                if (!folder->changed)
                        continue;
                bool exists = fstatat(parent < 0 ? root : parent, text + folder->path, &status,
                                      AT_SYMLINK_NOFOLLOW) == 0;

                if (!exists)
                        check->gone++;
                if (!exists || status.st_dev != folder->device || status.st_ino != folder->inode ||
                    nanoseconds_of(status.st_ctim) != folder->changed)
                        folder->changed = 0;
        }
}

/* Each thread opens the root itself, so that the threads do not contend for one descriptor's reference
 * count. If the open fails, so does each stat, and the folders are read again. */
static void *take_turns(void *context)
{
        struct check *check = context;
        size_t count = atlas_count(check->atlas);
        scoped_fd int root = open_canonical(AT_FDCWD, check->root);

        for (size_t start; (start = atomic_fetch_add(&check->next, FOLDERS_PER_TURN)) < count;)
                for (size_t limit = MIN(start + FOLDERS_PER_TURN, count), end; start < limit; start = end) {
                        end = end_of_siblings(check->atlas, start, limit);
                        check_siblings(check, root, start, end);
                }
        return NULL;
}

size_t atlas_check(struct atlas *atlas, const char *root)
{
        struct check check = { .atlas = atlas, .root = root };

        if (atlas_count(atlas))
                run_in_parallel(take_turns, &check, atlas_count(atlas) / FOLDERS_PER_THREAD);
        return check.gone;
}
