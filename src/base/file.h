/* Whole reads and writes. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

#define MIB ((size_t)1024 * 1024)
#define MOUNT_TABLE_LIMIT (256 * MIB) /* for /proc/PID/mountinfo */

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
        return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Append all of it, or fail with EFBIG above `limit` bytes. `name` is for messages. */
int read_stream(int fd, const char *name, size_t limit, struct buffer *content, cloche_error *error);
int read_file(const char *path, size_t limit, struct buffer *content, cloche_error *error);

/* The rest return 0, or -1 with errno set. */

/* A descriptor for what read_file would read. */
int open_to_read(const char *path);

/* Waits for room on a non-blocking descriptor. A closed pipe gives EPIPE and never SIGPIPE. */
int write_all(int fd, const void *data, size_t size);

/* openat2, which libc lacks; close-on-exec. */
int open_resolving(int directory, const char *path, int flags, uint64_t resolve);

/* An O_PATH descriptor for a canonical path. A link in it was put there since, perhaps by a worker, and gives
 * ELOOP. */
int open_canonical(int directory, const char *path);

/* A path that leads to one of this process's descriptors, for calls that take none or refuse one with O_PATH.
 */
struct descriptor_path {
        char text[32];
};

struct descriptor_path descriptor_path(int fd);

/* For the short files of /proc and /sys. Reading ends `text` with a NUL. */
int write_setting(int directory, const char *name, const char *text);
int read_setting(int directory, const char *name, char *text, size_t size);

/* Replaces `path`, which starts at `directory`, in one step and with mode 0600 whatever the umask. */
int write_file_atomically(int directory, const char *path, struct bytes content, cloche_error *error);

/* Fills `name` with `size` - 1 random hex digits and a NUL; `size` is odd and at most 65. */
int random_name(char *name, size_t size, cloche_error *error);
