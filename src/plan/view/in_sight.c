/* A worker could make a repository that tracks a guess at a masked file's content, to see whether the mask
 * goes. So an original counts only if it is no newer than its copy, by the ctime, which no call can
 * set back. Against guesses that wait for the host's next save, only a few files are compared. */
#include "plan/view/in_sight.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "base/lookup.h"
#include "base/path.h"
#include "base/sorted.h"
#include "digest/digest.h"
#include "plan/survey/atlas.h"

#define FILE_SIZE_LIMIT MIB

enum {
        MOST_COMPARISONS = 8,
};

static struct sighted_file describe(const char *path, const struct stat *status)
{
        return (struct sighted_file){ path, status->st_size, nanoseconds_of(status->st_ctim), NULL };
}

void sight_add(struct arena *arena, sighted_list *files, const char *path, const struct stat *status)
{
        list_add(arena, files, describe(path, status));
}

static int compare_name_and_size(const void *left, const void *right)
{
        const struct sighted_file *a = left, *b = right;

        return strcmp(path_name(a->path), path_name(b->path)) ?: (a->size > b->size) - (a->size < b->size);
}

/* Of those that are alike, the oldest comes first. */
static int compare_files(const void *left, const void *right)
{
        const struct sighted_file *a = left, *b = right;

        return compare_name_and_size(a, b) ?: (a->changed > b->changed) - (a->changed < b->changed);
}

static bool lies_in_any(struct arena *arena, const string_list *sorted, const char *path)
{
        for (; !same(path, "/") && !arena->exhausted; path = path_parent(arena, path))
                if (sorted_has(sorted, path))
                        return true;
        return false;
}

void sight_settle(struct planner *planner, sighted_list *files, string_list due)
{
        struct arena *arena = planner->arena;
        size_t kept = 0;

        list_each (cover, &planner->view.covers)
                if (cover->kind != COVER_READ_ONLY)
                        list_add(arena, &due, cover->path);
        list_each (path, &planner->plan->secret_files) {
                const char *canonical = view_locate(&planner->view, *path);

                if (canonical && !view_grants(&planner->view, canonical, RANK_READ))
                        list_add(arena, &due, canonical);
        }
        list_sort_unique(&due);
        list_each (file, files)
                if (!lies_in_any(arena, &due, file->path))
                        files->items[kept++] = *file;
        files->count = kept;
        list_sort(files, compare_files);
}

/* A running worker may have changed the file since it was found, or put a link to a masked one there. So no
 * link is followed, and the ctime is taken again after the content. */
static const char *digest_of(struct arena *arena, const char *path, int64_t changed)
{
        scoped_fd int file =
                open_resolving(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
        scoped_buffer struct buffer content = { 0 };
        struct stat status;

        if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
            read_stream(file, path, FILE_SIZE_LIMIT, &content, &(cloche_error){ 0 }) < 0 ||
            fstat(file, &status) < 0 || nanoseconds_of(status.st_ctim) != changed)
                return "";
        const struct digest digest = digest_bytes(buffer_bytes(&content));
        return arena_string(arena, digest.hex);
}

static bool have_same_content(struct arena *arena, struct sighted_file *a, struct sighted_file *b)
{
        a->digest = a->digest ?: digest_of(arena, a->path, a->changed);
        b->digest = b->digest ?: digest_of(arena, b->path, b->changed);
        return *a->digest && same(a->digest, b->digest);
}

bool sight_has_original(struct view *view, sighted_list *files, const char *path, const struct stat *status)
{
        struct sighted_file copy = describe(path, status);
        const size_t first = list_first_not_before(files, &copy, compare_name_and_size);

        for (size_t i = first; i < files->count && i < first + MOST_COMPARISONS; i++) {
                struct sighted_file *original = &files->items[i];

                if (compare_files(original, &copy) > 0)
                        break;
                if (have_same_content(view->arena, original, &copy)) {
                        list_add(view->arena, &view->watchlist.seen, copy.digest);
                        return true;
                }
        }
        return false;
}

bool sight_had_content(struct view *view, const char *path)
{
        struct stat status;

        return view->watchlist.seen.count && look_up(view->arena, path, &status) &&
               sorted_has(&view->watchlist.seen,
                          digest_of(view->arena, path, nanoseconds_of(status.st_ctim)));
}
