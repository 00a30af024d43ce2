#include "backend/mender/watch.h"

#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "backend/covers.h"
#include "base/clock.h"
#include "base/path.h"
#include "broker/lookout.h"

enum {
        INTERVAL_MILLISECONDS = 10,
};

static int check_directory(struct watch *watch, struct name *name, bool deeply, cloche_error *error);

/* One name at a time, because the seccomp filter refuses openat2. A link is opened, and not followed. */
static int open_entry(int directory, const char *path)
{
        return openat(directory, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static int open_root(struct arena *arena, int top, const char *path)
{
        const char *above = path_parent(arena, path);

        if (same(above, "/"))
                return same(path, "/") ? fcntl(top, F_DUPFD_CLOEXEC, 0) : open_entry(top, path);
        scoped_fd int parent = open_root(arena, top, above);
        return parent < 0 ? -1 : open_entry(parent, path);
}

int watch_open(struct watch *watch, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        /* The clock that files are stamped with. */
        watch->start = read_clock(CLOCK_REALTIME_COARSE);
        for (struct name *root = watch->roots; root; root = root->next)
                /* What cannot be reached with capabilities is closed to the worker too. */
                if ((root->directory = open_root(&arena, watch->workshop.root, root->path)) < 0 &&
                    errno != EACCES)
                        return fail_errno(error, "cannot watch %s", root->path);
        return arena_check(&arena, 0, error);
}

/* Asks for one signal at a time, so that a busy directory cannot fill the queue. */
static int ask_for_signal(struct name *name)
{
        if (!name->is_watched) {
                scoped_fd int readable = openat(name->directory, ".", O_RDONLY | O_CLOEXEC);

                TRY(readable);
                TRY(fcntl(readable, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() }));
                TRY(fcntl(readable, F_SETSIG, SIGRTMIN));
                close(name->directory);
                name->directory = take_fd(&readable);
                name->is_watched = true;
        }
        return fcntl(name->directory, F_NOTIFY, DN_CREATE | DN_DELETE);
}

static void forget(struct name *name)
{
        if (name->directory < 0)
                return;
        close_fd(&name->directory);
        name->is_watched = name->is_pinned = false;
        for (struct name *child = name->children; child; child = child->next)
                forget(child);
}

static bool is_read_only(int file)
{
        struct statfs system;

        return fstatfs(file, &system) == 0 && (system.f_flags & ST_RDONLY);
}

/* Whether the right cover is there. The host may have renamed another file to this name, along with a weaker
 * cover. */
static bool is_covered(const struct name *name, int point, const struct file_mark *found)
{
        struct statfs system;
        struct stat parent;

        if (!is_mask(name->cover))
                return is_read_only(point);
        return fstatfs(point, &system) == 0 && system.f_type == TMPFS_MAGIC && (system.f_flags & ST_RDONLY) &&
               fstat(name->parent->directory, &parent) == 0 && parent.st_dev != found->device;
}

/* Whether the file was made after the launch began. The plan has judged the older ones. */
static bool is_new_file(const struct watch *watch, const struct file_mark *found)
{
        return S_ISREG(found->type) && found->birth >= watch->start;
}

static int pin_parents(struct watch *watch, const struct name *name)
{
        for (struct name *above = name->parent; above->parent; above = above->parent) {
                if (!above->is_pinned && !is_read_only(above->directory) &&
                    workshop_pin(&watch->workshop, above) < 0 && !is_removed(above->directory))
                        return -1;
                above->is_pinned = true;
        }
        return 0;
}

/* Takes `point` if it is another directory than the one that is held, or the same through another mount. */
static int descend(struct watch *watch, struct name *name, int *point, bool deeply, cloche_error *error)
{
        const unsigned wanted = STATX_TYPE | STATX_INO | STATX_MNT_ID;
        struct statx held, found;

        if (statx(*point, "", AT_EMPTY_PATH, wanted, &found) < 0)
                return fail_errno(error, "cannot watch %s", name->path);
        if (name->directory >= 0 && statx(name->directory, "", AT_EMPTY_PATH, wanted, &held) == 0 &&
            held.stx_ino == found.stx_ino && held.stx_mnt_id == found.stx_mnt_id &&
            held.stx_dev_minor == found.stx_dev_minor)
                return deeply ? check_directory(watch, name, true, error) : 0;
        forget(name);
        if (!S_ISDIR(found.stx_mode))
                return 0;
        name->directory = take_fd(point);
        return check_directory(watch, name, true, error);
}

/* A worker can unlock a directory that it owns at any time, but never another user's. */
static bool is_locked_for_good(int directory)
{
        struct stat status;

        return errno == EACCES && fstat(directory, &status) == 0 && status.st_uid != geteuid();
}

static int fail_to_restore(const struct name *name, cloche_error *error)
{
        return fail_errno(error, "cannot keep %s %s", name->path,
                          !name->cover           ? "guarded"
                          : is_mask(name->cover) ? "masked"
                                                 : "read-only");
}

static bool is_mount_root(int point)
{
        struct statx status;

        return statx(point, "", AT_EMPTY_PATH, 0, &status) == 0 &&
               (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Returns 1 if it has mounted the cover, or has tried to on a file that went meanwhile. */
static int cover(struct watch *watch, struct name *name, int point, cloche_error *error)
{
        struct file_mark found, now;

        if (file_mark_read(point, "", 0, &found) < 0)
                return fail_to_restore(name, error);
        if (name->is_backup && !is_new_file(watch, &found))
                return 0;
        /* The lookout judges what the link leads to. */
        if (S_ISLNK(found.type) && name->is_unplanned)
                return 0;
        if (S_ISLNK(found.type))
                return fail(error, "cannot keep %s guarded: it has become a link", name->path);
        if (!name->cover || is_covered(name, point, &found))
                return 0;
        /* A grant of one file goes on showing it after the host has replaced it, but the cover goes, and no
         * signal says so. */
        if (name->is_on_grant)
                return fail(error, "cannot keep %s masked: the host has replaced it", name->path);
        if (workshop_cover(&watch->workshop, name, point, S_ISDIR(found.type)) == 0) {
                name->is_on_grant = name->is_unplanned && is_mount_root(point);
                return pin_parents(watch, name) < 0 ? fail_to_restore(name, error) : 1;
        }

        fail_to_restore(name, error);
        bool went = is_removed(point) ||
                    file_mark_read(name->parent->directory, path_name(name->path), AT_SYMLINK_NOFOLLOW,
                                   &now) < 0 ||
                    !file_mark_equal(&now, &found);
        return went ? 1 : -1;
}

/* Looks only once, so that a name which keeps changing holds up no other. Each change raises a signal. */
static int check_name(struct watch *watch, struct name *name, bool deeply, cloche_error *error)
{
        const int parent = name->parent->directory;
        scoped_fd int point = open_entry(parent, name->path);
        int state = point < 0 ? 0 : cover(watch, name, point, error);

        watch->is_partial |= name->is_on_grant;
        TRY(state);
        if (state) {
                close_fd(&point);
                point = open_entry(parent, name->path);
        }
        if (point >= 0)
                return name->children ? descend(watch, name, &point, deeply, error) : 0;
        if (errno != ENOENT && errno != ENAMETOOLONG && !is_locked_for_good(parent))
                return fail_to_restore(name, error);
        forget(name);
        return 0;
}

/* The signal is asked for first, so that no change falls between the check and the wait. */
static int check_directory(struct watch *watch, struct name *name, bool deeply, cloche_error *error)
{
        if (ask_for_signal(name) < 0 && errno != ENOENT &&
            faccessat(name->directory, ".", X_OK, AT_EACCESS) == 0)
                watch->is_partial = true;
        for (struct name *child = name->children; child; child = child->next)
                if (!child->is_idle)
                        TRY(check_name(watch, child, deeply, error));
        return 0;
}

static int check_all(struct watch *watch, cloche_error *error)
{
        watch->is_partial = false;
        for (struct name *root = watch->roots; root; root = root->next)
                if (root->directory >= 0 && root->children)
                        TRY(check_directory(watch, root, true, error));
        return 0;
}

static struct name *find_directory(struct name *first, int directory)
{
        struct name *found = NULL;

        for (struct name *name = first; name && !found; name = name->next)
                found = name->directory == directory ? name : find_directory(name->children, directory);
        return found;
}

/* SIGIO comes in place of signals that did not fit the queue. A worker can send these signals too, which only
 * causes a needless check. */
static int take_signal(struct watch *watch, int signals, cloche_error *error)
{
        struct signalfd_siginfo signal;

        if (read(signals, &signal, sizeof signal) < 0)
                return errno == EAGAIN ? 0 : fail_errno(error, "cannot watch the masks");
        if (signal.ssi_signo == SIGIO)
                return check_all(watch, error);
        struct name *name = signal.ssi_code == POLL_MSG ? find_directory(watch->roots, signal.ssi_fd) : NULL;
        return name ? check_directory(watch, name, false, error) : 0;
}

/* From the top down, since the signal that a directory on the way has been moved may still be waiting. */
static int check_way_to(struct watch *watch, struct name *name, cloche_error *error)
{
        if (!name->parent)
                return 0;
        TRY(check_way_to(watch, name->parent, error));
        if (name->parent->directory < 0)
                return 0;
        return name->parent->is_watched ? check_name(watch, name, false, error)
                                        : check_directory(watch, name->parent, true, error);
}

static bool is_needed(const struct name *name)
{
        for (const struct name *child = name->children; child; child = child->next)
                if (!child->is_idle)
                        return true;
        return name->cover;
}

/* Frees the directories above it too, so that the worker can remove them again. */
static int lift(struct watch *watch, struct name *name, cloche_error *error)
{
        if (name->cover == &name->late)
                name->cover = name->planned;
        if (workshop_uncover(&watch->workshop, name) < 0)
                return fail_to_restore(name, error);
        if (name->cover)
                return check_way_to(watch, name, error);
        for (; name->parent && !is_needed(name); name = name->parent) {
                if (name->pin_slot && workshop_unpin(&watch->workshop, name) < 0)
                        return fail_to_restore(name, error);
                forget(name);
                name->is_idle = true;
        }
        return 0;
}

static int put_on(struct watch *watch, struct name *name, const char *content, cloche_error *error)
{
        const bool is_piece_outdated = name->file_piece && !same(name->late.source ?: "", content);
        char *text = strdup(content);

        if (!text)
                return fail_memory(error);
        if (name->cover != &name->late)
                name->planned = name->cover;
        free((char *)name->late.source);
        name->late = (struct mount){ .kind = MOUNT_FILE, .source = text };
        name->cover = &name->late;
        TRY(check_way_to(watch, name, error));

        const int parent = name->parent ? name->parent->directory : -1;
        scoped_fd int point = parent < 0 ? -1 : open_entry(parent, name->path);
        if (is_piece_outdated && workshop_rewrite(&watch->workshop, name, point) < 0)
                return fail_to_restore(name, error);
        return workshop_replace_stray(&watch->workshop, name, point) < 0 ? fail_to_restore(name, error) : 0;
}

/* From now on the name is guarded like one of the plan's. */
static void make_read_only(struct name *name)
{
        static const struct mount read_only = { .kind = MOUNT_BIND };

        if (name->cover == &name->late)
                name->planned = &read_only;
        else
                name->cover = &read_only;
        for (; name; name = name->parent)
                name->is_unplanned = false;
}

static int hear_lookout(struct watch *watch, cloche_error *error)
{
        scoped_message struct message message = { 0 };
        struct late_cover late;

        if (channel_receive(watch->lookout, CHANNEL_NO_WAIT, &message, error) < 0) {
                watch->lookout = error->number == EPIPE ? -1 : watch->lookout;
                return error->number == EPIPE || error->number == EAGAIN ? 0 : -1;
        }
        TRY(message_read(&message, describe_late_cover, &late, error));

        struct name *name = names_reach(&watch->arena, watch->roots, late.target);
        if (!name)
                return fail_memory(error);

        const bool has_planned_cover = name->cover && name->cover != &name->late;
        /* A mask of the plan's is never changed. */
        if (has_planned_cover && is_mask(name->cover))
                return 0;
        for (struct name *above = name; above; above = above->parent)
                above->is_idle = false;
        if (late.content)
                return put_on(watch, name, late.content, error);
        if (late.is_read_only)
                make_read_only(name);
        TRY(check_way_to(watch, name, error));

        const bool keeps_cover = late.is_read_only || name->is_on_grant;
        return keeps_cover ? 0 : lift(watch, name, error);
}

int watch_run(struct watch *watch, int end, cloche_error *error)
{
        uint64_t due = 0;
        sigset_t wanted;

        sigemptyset(&wanted);
        sigaddset(&wanted, SIGIO);
        sigaddset(&wanted, SIGRTMIN);
        scoped_fd int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
        for (;;) {
                struct pollfd events[] = { { signals, POLLIN, 0 },
                                           { end, POLLIN, 0 },
                                           { watch->lookout, POLLIN, 0 } };

                if (!due || (watch->is_partial && clock_now() >= due)) {
                        TRY(check_all(watch, error));
                        due = clock_now() + INTERVAL_MILLISECONDS * (SECOND / 1000);
                }
                int patience = watch->is_partial ? milliseconds_until(due) : -1;
                if (signals < 0 || (poll(events, COUNT(events), patience) < 0 && errno != EINTR))
                        return fail_errno(error, "cannot watch the masks");
                if (events[1].revents)
                        return 0;
                if (events[0].revents)
                        TRY(take_signal(watch, signals, error));
                if (events[2].revents)
                        TRY(hear_lookout(watch, error));
        }
}
