#include "supervisor/limiter.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "supervisor/sample.h"

#define CHECK_PERIOD (10 * MILLISECOND)

enum {
        /* However large the tree, looking at it takes no more than this fraction of the time. */
        CHECK_SHARE = 10,
};

/* Before Linux 5.14, RLIMIT_NPROC counted the user's processes on the whole host. */
static bool counts_processes_by_namespace(void)
{
        struct utsname system;

        return uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0;
}

static enum limit_mechanism choose(const struct supervisor_order *order, enum limit limit)
{
        if (order->limits[limit] == UNLIMITED)
                return MECHANISM_NONE;
        if (order->in_cgroup[limit])
                return MECHANISM_CGROUP;
        if (limit == LIMIT_TMP_SIZE)
                return MECHANISM_TMPFS;
        if (limit == LIMIT_FILE_SIZE ||
            (limit == LIMIT_PIDS && order->owns_user && counts_processes_by_namespace()))
                return MECHANISM_RLIMIT;
        return MECHANISM_SAMPLED;
}

static bool uses(const struct limiter *limiter, enum limit_mechanism mechanism)
{
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                if (limiter->mechanisms[limit] == mechanism)
                        return true;
        return false;
}

void limiter_start(struct limiter *limiter, const struct supervisor_order *order)
{
        *limiter = (struct limiter){ .order = order, .next_check = NEVER };
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                limiter->mechanisms[limit] = choose(order, limit);
        if (order->cpus)
                parse_cpus(order->cpus, &limiter->cpus);
        if (uses(limiter, MECHANISM_SAMPLED) || uses(limiter, MECHANISM_CGROUP))
                limiter->next_check = clock_now() + CHECK_PERIOD;
}

static int lower(__rlimit_resource_t resource, uint64_t value)
{
        struct rlimit limit;

        TRY(getrlimit(resource, &limit));
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
        return setrlimit(resource, &limit);
}

int limiter_bind(const struct limiter *limiter)
{
        const struct supervisor_order *order = limiter->order;

        if (uses(limiter, MECHANISM_CGROUP))
                TRY(write(order->cgroup_processes, "0", 1));
        if (order->cpus)
                TRY(sched_setaffinity(0, sizeof limiter->cpus, &limiter->cpus));
        if (limiter->mechanisms[LIMIT_FILE_SIZE] == MECHANISM_RLIMIT)
                TRY(lower(RLIMIT_FSIZE, order->limits[LIMIT_FILE_SIZE]));
        /* The supervisor counts too. */
        return limiter->mechanisms[LIMIT_PIDS] == MECHANISM_RLIMIT
                       ? lower(RLIMIT_NPROC, order->limits[LIMIT_PIDS] + 1)
                       : 0;
}

static uint64_t cgroup_counter(const struct limiter *limiter, const char *file, const char *key)
{
        char text[1024];

        return read_setting(limiter->order->cgroup, file, text, sizeof text) == 0 ? number_after(text, key)
                                                                                  : 0;
}

static bool ran_out_of_memory(const struct limiter *limiter)
{
        return limiter->mechanisms[LIMIT_MEMORY] == MECHANISM_CGROUP &&
               cgroup_counter(limiter, "memory.events", "\noom_kill ");
}

/* One look may catch a child that still shares its parent's memory, between vfork and exec. */
static bool stays_above_memory(struct limiter *limiter, const struct sample *sample)
{
        const struct supervisor_order *order = limiter->order;
        uint64_t limit = order->limits[LIMIT_MEMORY], files = order->sandboxed ? sample_files_in_memory() : 0;
        bool was_above = limiter->was_above_memory;

        limiter->was_above_memory =
                sample->resident_bytes + files > limit && sample_memory(sample, files) > limit;
        return was_above && limiter->was_above_memory;
}

static enum limit find_exceeded(struct limiter *limiter)
{
        const enum limit_mechanism *mechanisms = limiter->mechanisms;
        const uint64_t *limits = limiter->order->limits;
        scoped(sample_release) struct sample sample = { 0 };

        if (uses(limiter, MECHANISM_SAMPLED))
                sample_take(&sample);
        if (mechanisms[LIMIT_CPUS] == MECHANISM_SAMPLED)
                sample_confine_threads(&sample, &limiter->cpus);
        if (mechanisms[LIMIT_CPU_TIME] == MECHANISM_CGROUP)
                sample.cpu_ns = cgroup_counter(limiter, "cpu.stat", "usage_usec ") * 1000;

        if (mechanisms[LIMIT_MEMORY] == MECHANISM_SAMPLED ? stays_above_memory(limiter, &sample)
                                                          : ran_out_of_memory(limiter))
                return LIMIT_MEMORY;
        if (mechanisms[LIMIT_PIDS] == MECHANISM_SAMPLED && sample.threads > limits[LIMIT_PIDS])
                return LIMIT_PIDS;
        if (mechanisms[LIMIT_CPU_TIME] != MECHANISM_NONE && sample.cpu_ns >= limits[LIMIT_CPU_TIME])
                return LIMIT_CPU_TIME;
        return LIMIT_COUNT;
}

bool limiter_check(struct limiter *limiter, enum limit *limit)
{
        uint64_t start = clock_now();

        *limit = find_exceeded(limiter);
        uint64_t end = clock_now();
        limiter->next_check =
                end +
                (limiter->was_above_memory ? MILLISECOND : MAX(CHECK_PERIOD, CHECK_SHARE * (end - start)));
        return *limit != LIMIT_COUNT;
}

bool limiter_explains(const struct limiter *limiter, int wait_status, enum limit *limit)
{
        /* A shell passes its child's signal on as a status. */
        int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;

        *limit = signal == SIGXFSZ ? LIMIT_FILE_SIZE : LIMIT_MEMORY;
        return signal == SIGXFSZ ? limiter->mechanisms[LIMIT_FILE_SIZE] != MECHANISM_NONE
                                 : ran_out_of_memory(limiter);
}
