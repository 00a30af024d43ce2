/* Watches the calls that name a file, and lets each go on as it is. */
#include <fcntl.h>
#include <stdio.h>

#include "base/path.h"
#include "broker/sighting.h"

enum {
        NONE = -1,
};

/* Where a call has its path, and what it does there. */
struct shape {
        enum deed deed;
        int directory, path; /* positions of arguments */
        int flags; /* the position of those of open if the deed is DEED_READ, and else of AT_ flags */
        bool stops_at_link;
};

void sighting_note_path(const struct call *call, enum deed deed, int directory, const char *path,
                        bool follows)
{
        char whole[PATH_MAX], located[PATH_MAX];

        if (*path != '/') {
                /* A descriptor may also stand for a pipe or a socket. */
                if (call_name_descriptor(call, directory, located) < 0 || *located != '/' ||
                    snprintf(whole, sizeof whole, "%s/%s", same(located, "/") ? "" : located, path) >=
                            PATH_MAX)
                        return;
                path = whole;
        }
        if (!sighting_is_news(deed, path))
                return;
        int missing = call_locate(call, path, follows, located);
        if (missing >= 0 && !path_below(located, "/proc"))
                sighting_note(call, (struct sighting){ deed,
                                                       missing == 0   ? PRESENT
                                                       : missing == 1 ? ABSENT
                                                                      : ABSENT_WITH_FOLDER,
                                                       located });
}

static enum deed deed_of_opening(uint64_t flags)
{
        if (flags & O_PATH)
                return DEED_LOOK;
        if (flags & O_CREAT)
                return flags & O_EXCL ? DEED_CREATE : DEED_WRITE;
        return flags & (O_ACCMODE | O_TRUNC) ? DEED_CHANGE : DEED_READ;
}

static verdict watch_file(struct call *call)
{
        const struct shape *shape = call->rule->data;
        uint64_t flags = shape->flags == NONE ? 0 : call->arguments[shape->flags];
        int directory = shape->directory == NONE ? AT_FDCWD : (int)call->arguments[shape->directory];
        bool opens = shape->deed == DEED_READ;
        bool stops_at_link =
                shape->stops_at_link || (flags & (opens ? O_NOFOLLOW | O_EXCL : AT_SYMLINK_NOFOLLOW));
        char path[PATH_MAX];

        if (call_read_path(call, call->arguments[shape->path], path) == 0 && *path)
                sighting_note_path(call, opens ? deed_of_opening(flags) : shape->deed, directory, path,
                                   !stops_at_link);
        return VERDICT_PASS;
}

#define SHAPE(...)                                           \
        .handler = watch_file, .data = &(const struct shape) \
        {                                                    \
                __VA_ARGS__                                  \
        }
/* By their first argument, or by their first two. */
#define PLAIN(deed, flags) SHAPE(deed, NONE, 0, flags, false)
#define AT(deed, flags) SHAPE(deed, 0, 1, flags, false)
/* These act on a folder's entry, even if it is a link. */
#define ENTRY(deed, directory, path) SHAPE(deed, directory, path, NONE, true)
/* libc spells fstat as a call with an empty path, which is not worth watching. */
#define HAS_PATH(position)                                            \
        {                                                             \
                {                                                     \
                        .argument = (position), .mask = AT_EMPTY_PATH \
                }                                                     \
        }

/* readlink is not watched: a compiler calls it for each folder of each header, and a program also opens what
 * it really needs. */
static const struct call_rule rules[] = {
        { SYS_open, PLAIN(DEED_READ, 1) },
        { SYS_openat, AT(DEED_READ, 2) },
        { SYS_execve, PLAIN(DEED_RUN, NONE) },
        { SYS_execveat, AT(DEED_RUN, 4) },

        { SYS_stat, PLAIN(DEED_LOOK, NONE) },
        { SYS_lstat, ENTRY(DEED_LOOK, NONE, 0) },
        { SYS_newfstatat, HAS_PATH(3), AT(DEED_LOOK, 3) },
        { SYS_statx, AT(DEED_LOOK, 2) },
        { SYS_access, PLAIN(DEED_LOOK, NONE) },
        { SYS_faccessat, AT(DEED_LOOK, NONE) },
        { SYS_faccessat2, AT(DEED_LOOK, 3) },
        { SYS_chdir, PLAIN(DEED_READ, NONE) },

        { SYS_creat, PLAIN(DEED_WRITE, NONE) },
        { SYS_truncate, PLAIN(DEED_CHANGE, NONE) },
        { SYS_chmod, PLAIN(DEED_CHANGE, NONE) },
        { SYS_fchmodat, AT(DEED_CHANGE, NONE) },
        { SYS_fchmodat2, AT(DEED_CHANGE, 3) },
        { SYS_utime, PLAIN(DEED_CHANGE, NONE) },
        { SYS_utimes, PLAIN(DEED_CHANGE, NONE) },
        { SYS_utimensat, AT(DEED_CHANGE, 3) },
        { SYS_setxattr, PLAIN(DEED_CHANGE, NONE) },
        { SYS_removexattr, PLAIN(DEED_CHANGE, NONE) },

        { SYS_mkdir, ENTRY(DEED_CREATE, NONE, 0) },
        { SYS_mkdirat, ENTRY(DEED_CREATE, 0, 1) },
        { SYS_mknod, ENTRY(DEED_CREATE, NONE, 0) },
        { SYS_mknodat, ENTRY(DEED_CREATE, 0, 1) },
        { SYS_symlink, ENTRY(DEED_CREATE, NONE, 1) },
        { SYS_symlinkat, ENTRY(DEED_CREATE, 1, 2) },
        { SYS_link, ENTRY(DEED_CREATE, NONE, 1) },
        { SYS_linkat, ENTRY(DEED_CREATE, 2, 3) },

        { SYS_unlink, ENTRY(DEED_REMOVE, NONE, 0) },
        { SYS_rmdir, ENTRY(DEED_REMOVE, NONE, 0) },
        { SYS_unlinkat, ENTRY(DEED_REMOVE, 0, 1) },
        { SYS_rename, ENTRY(DEED_REMOVE, NONE, 0) },
        { SYS_rename, ENTRY(DEED_REPLACE, NONE, 1) },
        { SYS_renameat, ENTRY(DEED_REMOVE, 0, 1) },
        { SYS_renameat, ENTRY(DEED_REPLACE, 2, 3) },
        { SYS_renameat2, ENTRY(DEED_REMOVE, 0, 1) },
        { SYS_renameat2, ENTRY(DEED_REPLACE, 2, 3) },
};

const struct rule_set watching_files = { .rules = rules, .count = COUNT(rules), .watches_start = true };
