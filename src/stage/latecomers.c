#include "stage/latecomers.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "plan/survey/census.h"
#include "plan/survey/survey.h"
#include "plan/view/mask_names.h"
#include "stage/overlay.h"

enum {
        /* In milliseconds. Short launches are over by then, and so have no watch to take down. */
        DELAY = 100,
        /* For folders that the kernel will not watch, and files that the overlay does not show yet. */
        INTERVAL = 100,
};

/* Paths are those of a tree. */
struct latecomers {
        struct stage *stage;
        const struct staging *staging;
        struct errands errands;
        struct errand errand;
        int end, events;
        int channel; /* not its own */

        struct arena arena;
        struct arena round; /* released whenever the thread waits */
        struct tree shown, upper, lower;
        census census;
        json_t *watched; /* each folder's path, by the number of its watch */
        json_t *waiting; /* as keys, the files that could not be hidden yet */
        bool is_partial; /* some folder has no watch */
        bool is_behind;  /* every folder must be checked */
        string_list hidden;
        cloche_error failure; /* if it has a status */
};

static int open_parent(struct tree *tree, const char *path)
{
        return tree_open_entry(tree, tree_parent(tree->arena, path), O_PATH | O_DIRECTORY);
}

static mode_t mode_in(struct tree *tree, const char *path)
{
        struct facts facts;

        return facts_of(tree, path, &facts, NULL) < 0 ? 0 : facts.mode;
}

/* The plan has judged what was there at the start. */
static bool is_new(struct latecomers *latecomers, const char *path)
{
        const struct census_folder *folder =
                census_find(&latecomers->census, tree_parent(&latecomers->round, path));

        return *path && (!folder || !census_may_have(folder, path_name(path)));
}

static bool needs_mask(struct latecomers *latecomers, const char *path)
{
        if (may_hold_secrets(path_name(path)))
                return is_new(latecomers, path);
        for (; is_new(latecomers, path); path = tree_parent(&latecomers->round, path))
                list_each (glob, &latecomers->staging->globs)
                        if (glob_matches(glob, path_join(&latecomers->round, latecomers->lower.path, path)))
                                return true;
        return false;
}

/* If the worker could go on reading the file, as on a full disk, this ends the sandbox. */
static bool remove_from_view(struct latecomers *latecomers, const char *path, const struct facts *shown)
{
        scoped_fd int folder = open_parent(&latecomers->shown, path);

        if (folder >= 0 && unlinkat(folder, path_name(path), 0) == 0)
                return true;
        if (errno != ENOENT && shown->size) {
                error_set(&latecomers->failure, errno, "cannot mask %s/%.600s, which the host has created",
                          latecomers->lower.path, path);
                shutdown(latecomers->channel, SHUT_WR);
        }
        return false;
}

/* An overlay remembers for a while that a name was missing, and can then neither show nor remove the file. */
static void hide(struct latecomers *latecomers, const char *path)
{
        struct stage *stage = latecomers->stage;
        const char *absolute = path_join(&latecomers->round, latecomers->lower.path, path);
        const mode_t mode = mode_in(&latecomers->lower, path);
        struct facts shown;
        /* Before the look at the changes, so that a file which the worker creates meanwhile is not removed.
         */
        const bool is_shown = facts_of(&latecomers->shown, path, &shown, NULL) == 0 && shown.mode;

        json_object_del(latecomers->waiting, path);
        if (!mode || S_ISDIR(mode) || mode_in(&latecomers->upper, path))
                return;
        if (!is_shown || !remove_from_view(latecomers, path, &shown)) {
                latecomers->round.exhausted |=
                        json_object_set_new_nocheck(latecomers->waiting, path, json_true()) < 0;
                return;
        }
        list_add(&latecomers->arena, &latecomers->hidden, arena_string(&latecomers->arena, path));
        list_add(&stage->arena, &stage->masked, arena_string(&stage->arena, absolute));
}

/* As in the plan's survey, installed dependencies and the folders in .git are left out. */
static void judge(struct latecomers *latecomers, const char *path, bool is_folder, string_list *folders)
{
        if (!is_folder && needs_mask(latecomers, path))
                hide(latecomers, path);
        else if (is_folder && !holds_dependencies(path_name(path)) &&
                 !same(path_name(tree_parent(&latecomers->round, path)), ".git"))
                list_add(&latecomers->round, folders, path);
}

static const char *watch_key(struct latecomers *latecomers, int watch)
{
        return arena_format(&latecomers->round, "%d", watch);
}

/* Before the folder is read, so that no file falls between the two. Gives its descriptor. */
static int open_and_watch(struct latecomers *latecomers, const char *path)
{
        int folder = tree_open_entry(&latecomers->lower, path, O_RDONLY | O_DIRECTORY);
        int watch = folder < 0 ? -1
                               : inotify_add_watch(latecomers->events, descriptor_path(folder).text,
                                                   IN_CREATE | IN_MOVED_TO);

        if (watch < 0 ? folder >= 0 || errno == EMFILE
                      : json_object_set_new(latecomers->watched, watch_key(latecomers, watch),
                                            json_string_nocheck(path)) < 0)
                latecomers->is_partial = true;
        return folder;
}

/* Adds the folders in it that must be read too: all of them, or those that the census lacks. */
static void check_folder(struct latecomers *latecomers, const char *path, bool deeply, string_list *folders)
{
        const struct census_folder *listed = deeply ? NULL : census_find(&latecomers->census, path);
        scoped_fd int folder = open_and_watch(latecomers, path);
        struct facts facts;

        if (folder < 0 || (listed && facts_of(&latecomers->lower, path, &facts, NULL) == 0 &&
                           facts.inode == listed->inode && facts.changed == listed->changed))
                return;
        scoped_dir DIR *listing = fdopendir(folder);
        if (listing)
                folder = -1;
        for (struct dirent *entry; listing && (entry = readdir(listing));) {
                const char *below = tree_join(&latecomers->round, path, entry->d_name);

                if (!same(entry->d_name, ".") && !same(entry->d_name, "..") &&
                    (deeply || is_new(latecomers, below)))
                        judge(latecomers, below,
                              entry->d_type == DT_UNKNOWN ? S_ISDIR(mode_in(&latecomers->lower, below))
                                                          : entry->d_type == DT_DIR,
                              folders);
        }
}

static bool has_ended(const struct latecomers *latecomers, int patience)
{
        return poll(&(struct pollfd){ latecomers->end, POLLIN, 0 }, 1, patience) > 0;
}

static void check_folders(struct latecomers *latecomers, string_list folders, bool deeply)
{
        for (size_t i = 0; i < folders.count && !has_ended(latecomers, 0); i++)
                check_folder(latecomers, folders.items[i], deeply, &folders);
}

static void check_all(struct latecomers *latecomers)
{
        string_list folders = { 0 };

        latecomers->is_partial = latecomers->is_behind = false;
        list_each (folder, &latecomers->census)
                list_add(&latecomers->round, &folders, folder->path);
        check_folders(latecomers, folders, false);
}

static void hear_events(struct latecomers *latecomers)
{
        _Alignas(struct inotify_event) char room[16 * 1024];
        const ssize_t size = read(latecomers->events, room, sizeof room);
        const struct inotify_event *event;

        for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof *event + event->len)) {
                event = (const void *)(room + at);

                const char *key = watch_key(latecomers, event->wd);
                const char *folder = json_string_value(json_object_get(latecomers->watched, key));
                string_list folders = { 0 };

                latecomers->is_behind |= event->mask & IN_Q_OVERFLOW;
                if (event->mask & IN_IGNORED)
                        json_object_del(latecomers->watched, key);
                else if (folder && event->len)
                        judge(latecomers, tree_join(&latecomers->round, folder, event->name),
                              event->mask & IN_ISDIR, &folders);
                check_folders(latecomers, folders, true);
        }
}

static void try_again(struct latecomers *latecomers)
{
        const char *path;
        json_t *unused;
        scoped_json json_t *waiting = json_copy(latecomers->waiting);

        json_object_foreach (waiting, path, unused)
                hide(latecomers, path);
        latecomers->is_behind |= latecomers->is_partial;
}

/* The description names what is hidden, so that after a kill no mark passes for the worker's removal. */
static int watch_until_end(void *context, cloche_error *error)
{
        struct latecomers *latecomers = context;
        uint64_t due = 0;

        if (has_ended(latecomers, DELAY))
                return 0;
        latecomers->census = census_read(&latecomers->arena, latecomers->staging->census);
        latecomers->events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        latecomers->is_behind = true;
        for (size_t noted = 0; !has_ended(latecomers, 0);) {
                struct pollfd ready[] = { { latecomers->end, POLLIN, 0 }, { latecomers->events, POLLIN, 0 } };

                hear_events(latecomers);
                if (clock_now() >= due)
                        try_again(latecomers);
                if (latecomers->is_behind)
                        check_all(latecomers);
                if (clock_now() >= due)
                        due = deadline_after(INTERVAL);
                if (noted < latecomers->hidden.count && stage_write(latecomers->stage, NULL) == 0)
                        noted = latecomers->hidden.count;
                latecomers->is_partial |= latecomers->round.exhausted;
                arena_release(&latecomers->round);
                poll(ready, COUNT(ready),
                     latecomers->is_partial || json_object_size(latecomers->waiting) ? milliseconds_until(due)
                                                                                     : -1);
        }
        return arena_check(&latecomers->arena, 0, error);
}

int latecomers_watch(struct stage *stage, const struct staging *staging, int overlay, int channel,
                     struct latecomers **watching, cloche_error *error)
{
        scoped_fd int shown = overlay;
        struct latecomers *latecomers = *watching = malloc(sizeof *latecomers);

        if (!latecomers)
                return fail_memory(error);
        *latecomers = (struct latecomers){
                .stage = stage,
                .staging = staging,
                .errands = NO_ERRANDS,
                .errand = { .run = watch_until_end, .context = latecomers },
                .end = eventfd(0, EFD_CLOEXEC),
                .events = -1,
                .channel = channel,
                .shown = { .arena = &latecomers->round,
                           .path = stage->layers.items->lower,
                           .root = take_fd(&shown) },
                .upper = NO_TREE,
                .lower = NO_TREE,
                .watched = json_object(),
                .waiting = json_object(),
        };
        if (latecomers->end < 0 || !latecomers->watched || !latecomers->waiting)
                return fail_errno(error, "cannot watch the masks");
        TRY(tree_open(&latecomers->upper, &latecomers->round, stage->layers.items->upper, error));
        TRY(tree_open(&latecomers->lower, &latecomers->round, stage->layers.items->lower, error));
        TRY(errands_open(&latecomers->errands, error));
        return errands_send(&latecomers->errands, &latecomers->errand, error);
}

/* With the host's new folders that were copied for it. Returns whether the mark was still there. */
static bool remove_mark(struct latecomers *latecomers, const char *path)
{
        if (!S_ISCHR(mode_in(&latecomers->upper, path)))
                return false;
        for (int flags = 0; !flags || is_new(latecomers, path); flags = AT_REMOVEDIR) {
                scoped_fd int folder = open_parent(&latecomers->upper, path);

                if (unlinkat(folder, path_name(path), flags) < 0)
                        return flags;
                path = tree_parent(&latecomers->round, path);
        }
        return true;
}

/* A path stays masked if the worker has put something of its own there, or has removed a folder above it. */
int latecomers_stop(struct latecomers *latecomers, cloche_error *error)
{
        if (!latecomers || !latecomers->errand.underway)
                return 0;
        eventfd_write(latecomers->end, 1);
        errands_join(&latecomers->errands);
        /* This unmounts the overlay, whose changes must not be touched before. */
        tree_release(&latecomers->shown);
        TRY(errand_finish(errands_take(&latecomers->errands), error));

        string_list *masked = &latecomers->stage->masked;
        TRY(arena_check(&latecomers->stage->arena, 0, error));
        const size_t first = masked->count - latecomers->hidden.count;
        masked->count = first;
        for (size_t i = 0; i < latecomers->hidden.count; i++)
                if (!remove_mark(latecomers, latecomers->hidden.items[i]))
                        masked->items[masked->count++] = masked->items[first + i];
        return latecomers->failure.status ? fail_with(error, &latecomers->failure) : 0;
}

void latecomers_free(struct latecomers *latecomers)
{
        if (!latecomers)
                return;
        tree_release(&latecomers->shown);
        tree_release(&latecomers->upper);
        tree_release(&latecomers->lower);
        close_fd(&latecomers->events);
        close_fd(&latecomers->end);
        close_fd(&latecomers->errands.fd);
        json_decref(latecomers->watched);
        json_decref(latecomers->waiting);
        arena_release(&latecomers->round);
        arena_release(&latecomers->arena);
        free(latecomers);
}
