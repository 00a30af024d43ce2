/* Which rule holds for a file that the broker has in its hands. The functions return -1 with errno set. */
#pragma once

#include "broker/landlock/enclosure.h"

struct found_file {
        int fd; /* with O_PATH */
        struct statx status;
        char path[PATH_MAX];     /* canonical */
        const struct rule *rule; /* NULL if nothing grants it */
};

#define scoped_file scoped(found_file_release)

static inline void found_file_release(struct found_file *file)
{
        close_fd(&file->fd);
}

enum purpose {
        TO_READ,
        TO_CHANGE,
};

/* The caller's path at `address`, with the sandbox's own folder in place of /dev/shm. */
int read_callers_path(const struct call *call, uint64_t address, char path[PATH_MAX]);

/* `fd` is from call_resolve or the like, and becomes the file's. It may be -1, with errno still set. */
int judge_file(const struct call *call, int fd, enum purpose purpose, struct found_file *file);

/* For making, removing or replacing `name` in a judged folder: 0 if the worker may, and else a negated errno.
 * With `as_folder` it is to be made as one. */
verdict judge_entry(const struct call *call, const struct found_file *folder, const char *name,
                    bool as_folder);

/* renameat2, at a moment when no file is being judged. */
int rename_between_judgements(int from_folder, const char *from, int to_folder, const char *to,
                              unsigned flags);

/* By the text alone. */
const struct rule *place_holding(const rule_list *places, const char *path);

/* The first place that is `path` or lies below it, or NULL. */
const struct rule *first_place_in(const rule_list *places, const char *path);

static inline bool lets_change(const struct rule *rule)
{
        return rule && rule->kind == RULE_SHOW && rule->writable;
}

static inline bool conceals(const struct rule *rule)
{
        return rule->kind == RULE_HIDE || rule->kind == RULE_FILTER;
}

/* How a change is refused under this rule. */
static inline verdict refusal_to_change(const struct rule *rule)
{
        return rule ? -EROFS : -EACCES;
}

/* `mode` under the caller's umask. */
mode_t mode_for_caller(const struct call *call, uint64_t mode);

/* A step of enclosure_open. */
void index_narrowings(struct enclosure *enclosure, struct arena *arena);
