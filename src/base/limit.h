/* The numeric limits of a launch. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum limit {
        LIMIT_MEMORY,
        LIMIT_PIDS,
        LIMIT_CPU_TIME, /* in nanoseconds */
        LIMIT_CPUS,     /* how many; the list is kept as text */
        LIMIT_FILE_SIZE,
        LIMIT_TMP_SIZE,
        LIMIT_OUTPUT, /* counted by whoever reads the output, and not by the supervisor */
        LIMIT_COUNT,
};

#define UNLIMITED 0

/* As its option. */
static inline const char *limit_name(enum limit limit)
{
        return (const char *const[]){ "memory",    "pids",     "cpu-time",    "cpus",
                                      "file-size", "tmp-size", "output-limit" }[limit];
}

/* What follows a limit's name in a sentence: "memory limit", but "output-limit". */
static inline const char *limit_noun(const char *name)
{
        return ends_with(name, "limit") ? "" : " limit";
}

/* Says that the limit of this name ended the worker. */
static inline void error_set_limit(cloche_error *error, const char *name)
{
        error_set(error, 0, "the worker was ended at its --%s%s", name, limit_noun(name));
}

enum limit_mechanism {
        MECHANISM_NONE,
        MECHANISM_CGROUP,
        MECHANISM_RLIMIT,
        MECHANISM_SAMPLED,
        MECHANISM_TMPFS,
};

static inline const char *mechanism_name(enum limit_mechanism mechanism)
{
        return (const char *const[]){ "none", "cgroup", "rlimit", "sampled", "tmpfs" }[mechanism];
}
