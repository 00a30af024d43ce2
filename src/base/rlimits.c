#include "base/rlimits.h"

#include <sys/param.h>

#include "base/file.h"

static const char *const names[RLIM_NLIMITS] = {
        [RLIMIT_AS] = "as",
        [RLIMIT_CORE] = "core",
        [RLIMIT_CPU] = "cpu",
        [RLIMIT_DATA] = "data",
        [RLIMIT_FSIZE] = "fsize",
        [RLIMIT_MEMLOCK] = "memlock",
        [RLIMIT_MSGQUEUE] = "msgqueue",
        [RLIMIT_NICE] = "nice",
        [RLIMIT_NOFILE] = "nofile",
        [RLIMIT_NPROC] = "nproc",
        [RLIMIT_RTPRIO] = "rtprio",
        [RLIMIT_RTTIME] = "rttime",
        [RLIMIT_SIGPENDING] = "sigpending",
        [RLIMIT_STACK] = "stack",
};

/* 8 MiB is Linux's default stack, and a larger one would enlarge every thread's too. Linkers and bundlers
 * need more than the usual 1,024 descriptors, while a program that closes each in turn stalls on a
 * million. */
static const uint64_t fixed[RLIM_NLIMITS] = { [RLIMIT_STACK] = 8 * MIB, [RLIMIT_NOFILE] = 65536 };

const char *rlimit_name(int resource)
{
        return names[resource];
}

int rlimit_parse(const char *text, struct rlimit_wishes *wishes, cloche_error *error)
{
        for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
                const char *rest = names[resource] ? after(text, names[resource]) : NULL;
                uint64_t value = RLIM_INFINITY;

                if (!rest || *rest++ != '=')
                        continue;
                if (!same(rest, "unlimited") && (!parse_size(rest, &value) || value > INT64_MAX))
                        return fail(error, "%s: expected a number such as 4096 or 64M, or unlimited",
                                    names[resource]);
                wishes->given[resource] = true;
                wishes->values[resource] = value;
                return 0;
        }
        return fail(error,
                    "expected NAME=VALUE for one of as, core, cpu, data, fsize, memlock, msgqueue, nice, "
                    "nofile, nproc, rtprio, rttime, sigpending and stack");
}

int rlimits_check(const struct rlimit_wishes *wishes, cloche_error *error)
{
        struct rlimit limit;

        for (int resource = 0; resource < RLIM_NLIMITS; resource++)
                if (wishes->given[resource] && getrlimit((__rlimit_resource_t)resource, &limit) == 0 &&
                    wishes->values[resource] > limit.rlim_max)
                        return fail(error,
                                    "--rlimit %s is above the caller's hard limit of %ju; ask for less, or "
                                    "raise that",
                                    names[resource], (uintmax_t)limit.rlim_max);
        return 0;
}

int rlimits_apply(const struct rlimit_wishes *wishes)
{
        for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
                const bool is_given = wishes->given[resource];
                struct rlimit before;

                if (!is_given && !fixed[resource])
                        continue;
                TRY(getrlimit((__rlimit_resource_t)resource, &before));

                const rlim_t value =
                        MIN(is_given ? wishes->values[resource] : fixed[resource], before.rlim_max);
                if (is_given || value != before.rlim_cur)
                        TRY(setrlimit((__rlimit_resource_t)resource,
                                      &(struct rlimit){ value, is_given ? value : before.rlim_max }));
        }
        return 0;
}

void raise_descriptor_limit(void)
{
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
                setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
