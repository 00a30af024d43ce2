/* A worker's system call, as a handler sees it. The caller waits meanwhile.
 *
 * A handler runs on one of the broker's threads, beside others. If it blocks, other calls go on after a few
 * milliseconds. It has the worker's user, view and network, but neither its filter nor its limits, and a
 * umask of 0. The functions here return -1 with errno set. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "broker/rule.h"
#include "plan/view/mount.h"

/* What every handler of a sandbox may know. */
struct call_context {
        const struct broker_order *order;
        const mount_list *view;
};

struct call {
        int number;
        uint64_t arguments[6];
        pid_t thread;
        const struct call_rule *rule; /* the one whose handler runs */
        const struct call_context *context;

        struct listener *served_by;
        int listener;
        uint64_t id;
};

/* Whether the caller still waits. If it has been killed, `thread` may be another process's id by now. So ask
 * after reading from the caller, and before acting on what was read. */
bool call_is_valid(const struct call *call);

/* For a handler that is likely to wait, as for a peer: other calls go on at once. */
void call_may_block(const struct call *call);

/* The caller's memory at `address`. A caller that is not dumpable gives EPERM. */
int call_read(const struct call *call, uint64_t address, void *data, size_t size);
int call_read_path(const struct call *call, uint64_t address, char path[PATH_MAX]);
int call_write(const struct call *call, uint64_t address, const void *data, size_t size);

/* An O_PATH descriptor for the file behind one of the caller's descriptors, or for its working directory if
 * `fd` is AT_FDCWD. */
int call_open_descriptor(const struct call *call, int fd);

/* The path of that file, and the descriptor's flags as open takes them. */
int call_name_descriptor(const struct call *call, int fd, char path[PATH_MAX]);
long call_descriptor_flags(const struct call *call, int fd);

/* A number from the caller's /proc/PID/status, such as "Umask" in base 8 or "Tgid" in base 10. */
long call_status(const struct call *call, const char *field, int base);

/* An O_PATH descriptor for what the caller means by `path`, starting at its descriptor `directory`. `flags`
 * may have AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. /proc/self and /dev/fd are the caller's, and the links in
 * other processes' folders of /proc give EACCES, unless they are in the same enclosure. The result may still
 * be a file in the supervisor's folder there, which a handler must not open for the worker. */
int call_resolve(const struct call *call, int directory, const char *path, int flags);

/* The same for the folder that holds the last component, to which `name` then points. Slashes after it stay.
 */
int call_resolve_parent(const struct call *call, int directory, const char *path, const char **name);

/* Spells an absolute path without links, as far as it exists. Returns 0 if all of it exists, 1 if only its
 * last name is missing, and more otherwise. */
int call_locate(const struct call *call, const char *path, bool follows, char located[PATH_MAX]);

/* Answers now, for a handler that has more to do. It then returns VERDICT_GIVEN. */
void call_answer(const struct call *call, verdict decided);

/* Puts a copy of `fd` in the place of the caller's descriptor `number`. */
int call_replace_descriptor(const struct call *call, int number, int fd, bool close_on_exec);

/* Gives the caller a copy of `fd`. With `answers`, its number is also the call's result, and the handler
 * returns VERDICT_GIVEN. Returns that number. */
int call_inject(const struct call *call, int fd, bool close_on_exec, bool answers);

/* The verdict for what one of libc's functions has just returned. */
static inline verdict verdict_of(int64_t result)
{
        return result < 0 ? -errno : result;
}

/* readlinkat, with a NUL after the text. */
int read_link_at(int directory, const char *name, char target[PATH_MAX]);
