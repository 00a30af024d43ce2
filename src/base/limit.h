/* The numeric limits of a launch. */
#pragma once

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
