#include "lookout/changes.h"

#include <inttypes.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "base/channel.h"
#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/table.h"
#include "plan/git/git.h"
#include "plan/survey/atlas.h"

enum {
        /* A folder tells only of its names, so that writing to its other files costs a worker nothing. */
        FOLDER_EVENTS = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF | IN_ONLYDIR |
                        IN_DONT_FOLLOW,
        CONTENT_EVENTS = IN_MODIFY | IN_CLOSE_WRITE,
        FILE_EVENTS = IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF | IN_MASK_ADD,
        /* The user's editor and the worker's own tools draw on the same limits. */
        SHARE_OF_LIMITS = 4,
        USUAL_INSTANCES = 128,
        USUAL_WATCHES = 8192,
};

static uint64_t share_of(const char *setting, uint64_t usual)
{
        char text[32];

        return (read_setting(AT_FDCWD, setting, text, sizeof text) == 0 ? strtoull(text, NULL, 10) : usual) /
               SHARE_OF_LIMITS;
}

/* The user's launches count their instances by abstract sockets, whose names go when a process dies. */
static int take_seat(void)
{
        const uint64_t seats = share_of("/proc/sys/fs/inotify/max_user_instances", USUAL_INSTANCES);
        scoped_fd int seat = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

        for (uint64_t i = 0; seat >= 0 && i < seats; i++) {
                struct sockaddr_un address = { .sun_family = AF_UNIX };

                snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cloche-lookout-%u-%" PRIu64,
                         geteuid(), i);
                if (bind(seat, (struct sockaddr *)&address, sizeof address) == 0)
                        return take_fd(&seat);
                if (errno != EADDRINUSE)
                        break;
        }
        return -1;
}

void changes_open(struct changes *changes)
{
        changes->allowed = share_of("/proc/sys/fs/inotify/max_user_watches", USUAL_WATCHES);
        if ((changes->seat = take_seat()) >= 0)
                changes->events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void changes_release(struct changes *changes)
{
        channel_discard(&changes->events);
        close_fd(&changes->seat);
        json_decref(changes->folders);
        json_decref(changes->folder_watches);
        json_decref(changes->files);
        json_decref(changes->unwatched);
}

static const char *describe(struct changes *changes, const struct stat *status)
{
        return arena_format(changes->round, "%ju %" PRId64 " %jd", (uintmax_t)status->st_ino,
                            nanoseconds_of(status->st_ctim), (intmax_t)status->st_size);
}

/* A second change within one tick of the clock leaves a ctime as it is. Some file systems count whole
 * seconds. */
static bool may_change_unseen(const struct stat *status)
{
        struct timespec now;

        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        return status->st_ctim.tv_sec == now.tv_sec &&
               (!status->st_ctim.tv_nsec || status->st_ctim.tv_nsec >= now.tv_nsec);
}

static const char *key_of(struct changes *changes, int watch)
{
        return arena_format(changes->round, "%d", watch);
}

static int add_watch(const struct changes *changes, const char *path, uint32_t events)
{
        const bool has_room =
                json_object_size(changes->folders) + json_object_size(changes->files) < changes->allowed;

        return has_room ? inotify_add_watch(changes->events, path, events) : -1;
}

/* The watch's key, or NULL. A worker can unlock a folder of the caller's at any time, but never another
 * user's. */
static const char *watch(struct changes *changes, const char *path, uint32_t events)
{
        const int number = add_watch(changes, path, events);
        struct stat status;

        if (number >= 0) {
                json_object_del(changes->unwatched, path);
                return key_of(changes, number);
        }
        if (look_up(changes->round, path, &status) && (status.st_uid == geteuid() || access(path, R_OK) == 0))
                table_put_text(changes->round, &changes->unwatched, path,
                               may_change_unseen(&status) ? "unsettled" : describe(changes, &status));
        return NULL;
}

void changes_watch_file(struct changes *changes, const char *path, bool for_content)
{
        const char *key = watch(changes, path, FILE_EVENTS | (for_content ? CONTENT_EVENTS : 0));

        if (key)
                table_put_inner(changes->round, &changes->files, key, path, "");
}

bool changes_watch_move(struct changes *changes, const char *folder, const char *path)
{
        const int number = add_watch(changes, folder, IN_MOVE_SELF | IN_MASK_ADD);

        if (number >= 0)
                table_put_inner(changes->round, &changes->files, key_of(changes, number), path, "");
        return number >= 0;
}

bool changes_has_folder(const struct changes *changes, const char *folder)
{
        return json_object_get(changes->folder_watches, folder) ||
               json_object_get(changes->unwatched, folder);
}

static void forget_folder(struct changes *changes, const char *key)
{
        const char *folder = table_text(changes->folders, key);

        if (folder && same(table_text(changes->folder_watches, folder) ?: "", key))
                json_object_del(changes->folder_watches, folder);
        json_object_del(changes->folders, key);
}

static void forget_watch(struct changes *changes, const char *key)
{
        forget_folder(changes, key);
        json_object_del(changes->files, key);
}

static void remove_watch(struct changes *changes, const char *key)
{
        inotify_rm_watch(changes->events, (int)strtol(key, NULL, 10));
        forget_watch(changes, key);
}

/* Whether it is only a file's watch, and no path leads there any more. */
static bool is_unused(const struct changes *changes, const char *key)
{
        const json_t *paths = json_object_get(changes->files, key);

        return paths && !json_object_size(paths) && !json_object_get(changes->folders, key);
}

static void forget_paths_below(struct changes *changes, json_t *paths, const char *top)
{
        for (void *entry = json_object_iter(paths), *next; entry; entry = next) {
                next = json_object_iter_next(paths, entry);
                if (path_below(json_object_iter_key(entry), top))
                        json_object_del(paths, arena_string(changes->round, json_object_iter_key(entry)));
        }
}

/* The kernel keeps a watch wherever its file goes. If that place matters, a search will set it again. */
static void remove_watches_below(struct changes *changes, const char *top)
{
        string_list unused = { 0 };
        const char *key;
        json_t *value;

        json_object_foreach (changes->folders, key, value)
                if (path_below(json_string_value(value), top))
                        list_add(changes->round, &unused, arena_string(changes->round, key));
        json_object_foreach (changes->files, key, value) {
                forget_paths_below(changes, value, top);
                if (is_unused(changes, key))
                        list_add(changes->round, &unused, arena_string(changes->round, key));
        }
        list_each (watch_key, &unused)
                remove_watch(changes, *watch_key);
}

bool changes_have_ended(const struct changes *changes)
{
        return poll(&(struct pollfd){ changes->end, POLLIN, 0 }, 1, 0) > 0;
}

static bool is_as_listed(const struct census_folder *listed, const char *folder)
{
        struct stat status;

        return listed && lstat(folder, &status) == 0 && status.st_ino == listed->inode &&
               nanoseconds_of(status.st_ctim) == listed->changed;
}

/* A folder without a watch is polled by itself. */
static bool needs_search(struct changes *changes, const char *folder, bool trusts_census)
{
        return !(trusts_census && changes->listed(changes->context, folder)) &&
               !json_object_get(changes->unwatched, folder) && changes->enters(changes->context, folder);
}

/* The watch comes first, so that no file falls between the two. */
static void check_folder(struct changes *changes, const char *folder, bool trusts_census, string_list *inner)
{
        const bool has_reflogs = changes->has_reflogs(changes->context, folder);
        const char *key = watch(changes, folder, FOLDER_EVENTS | (has_reflogs ? IN_MODIFY : 0));

        if (key) {
                forget_folder(changes, key);
                table_put_text(changes->round, &changes->folders, key, folder);
                table_put_text(changes->round, &changes->folder_watches, folder, key);
        }
        if (trusts_census && is_as_listed(changes->listed(changes->context, folder), folder))
                return;
        scoped_fd int opened = open_resolving(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
        scoped_dir DIR *listing = opened < 0 ? NULL : fdopendir(opened);
        if (!listing) {
                looked_up(changes->round, false);
                return;
        }
        opened = -1;
        for (struct dirent *entry; (entry = next_entry(changes->round, listing));) {
                const char *path = path_join(changes->round, folder, entry->d_name);
                struct stat status;

                if (same(entry->d_name, ".") || same(entry->d_name, "..") ||
                    (key && has_reflogs && git_log_is_plain(listing, entry)))
                        continue;
                if (entry->d_type == DT_UNKNOWN && look_at(changes->round, path, &status))
                        entry->d_type = IFTODT(status.st_mode);
                changes->found(changes->context, path);
                if (entry->d_type == DT_DIR && needs_search(changes, path, trusts_census))
                        list_add(changes->round, inner, path);
        }
}

static void check_folders(struct changes *changes, const char *top, bool trusts_census)
{
        string_list folders = { 0 };

        list_add(changes->round, &folders, top);
        for (size_t i = 0; i < folders.count && !changes_have_ended(changes); i++)
                check_folder(changes, folders.items[i], trusts_census, &folders);
}

void changes_catch_up(struct changes *changes, const char *folder)
{
        check_folders(changes, folder, true);
}

void changes_search(struct changes *changes, const char *folder)
{
        check_folders(changes, folder, false);
}

static void report_files(struct changes *changes, const char *key)
{
        const string_list paths = table_keys(changes->round, json_object_get(changes->files, key));

        json_object_clear(json_object_get(changes->files, key));
        list_each (path, &paths)
                changes->found(changes->context, *path);
        if (is_unused(changes, key))
                remove_watch(changes, key);
}

/* No other watch need tell of a removed folder. */
static void lose_watch(struct changes *changes, const char *key)
{
        const char *watched = table_text(changes->folders, key);
        const char *folder = watched ? arena_string(changes->round, watched) : NULL;

        forget_watch(changes, key);
        if (folder)
                changes->found(changes->context, folder);
}

static void take_event(struct changes *changes, const struct inotify_event *event)
{
        const char *key = key_of(changes, event->wd), *folder = table_text(changes->folders, key);
        const char *path = folder && event->len ? path_join(changes->round, folder, event->name) : NULL;

        changes->has_lost_events |= event->mask & IN_Q_OVERFLOW;
        if (!path)
                report_files(changes, key);
        else if (event->mask & (IN_DELETE | IN_MOVED_FROM))
                changes->went(changes->context, path);
        else
                changes->found(changes->context, path);
        if (event->mask & IN_DELETE)
                return;
        if (path && (event->mask & IN_MOVED_FROM) && (event->mask & IN_ISDIR))
                remove_watches_below(changes, path);
        /* Also after a move, since two folders can trade places. */
        if (path && (event->mask & IN_ISDIR) && changes->enters(changes->context, path))
                changes_search(changes, path);
        if (event->mask & IN_IGNORED)
                lose_watch(changes, key);
}

void changes_hear(struct changes *changes)
{
        _Alignas(struct inotify_event) char room[16 * 1024];
        const ssize_t size = read(changes->events, room, sizeof room);
        const struct inotify_event *event;

        for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof *event + event->len))
                take_event(changes, event = (const void *)(room + at));
}

void changes_poll(struct changes *changes)
{
        const string_list paths = table_keys(changes->round, changes->unwatched);

        list_each (path, &paths) {
                const char *before = table_text(changes->unwatched, *path);
                struct stat status;
                const bool exists = look_up(changes->round, *path, &status);

                if (!before || (exists && same(before, describe(changes, &status))))
                        continue;
                json_object_del(changes->unwatched, *path);
                changes->found(changes->context, *path);
                if (exists && S_ISDIR(status.st_mode) && changes->enters(changes->context, *path))
                        changes_search(changes, *path);
        }
}
