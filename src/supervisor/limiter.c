#include "supervisor/limiter.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "supervisor/full_file.h"

enum {
        /* About as fast as one processor fills new memory. */
        BYTES_PER_NANOSECOND = 4,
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

/* The shorter, the sooner the tree could reach its limit. */
static uint64_t pause_for(uint64_t headroom)
{
        return MAX(MILLISECOND, MIN(SAMPLE_PERIOD, headroom / BYTES_PER_NANOSECOND));
}

void limiter_start(struct limiter *limiter, const struct supervisor_order *order)
{
        *limiter = (struct limiter){ .order = order, .next_check = NEVER };
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                limiter->mechanisms[limit] = choose(order, limit);
        if (order->cpus)
                parse_cpus(order->cpus, &limiter->cpus);
        /* The clock that dates files. */
        limiter->since = read_clock(CLOCK_REALTIME_COARSE);
        if (uses(limiter, MECHANISM_SAMPLED) || uses(limiter, MECHANISM_CGROUP))
                limiter->next_check = clock_now() + SAMPLE_PERIOD;
        if (limiter->mechanisms[LIMIT_MEMORY] == MECHANISM_SAMPLED) {
                holdings_start(&limiter->holdings, order, limiter->since);
                limiter->next_check = clock_now() + pause_for(order->limits[LIMIT_MEMORY]);
        }
}

void limiter_forget_tree(struct limiter *limiter)
{
        timesheet_release(&limiter->timesheet);
        limiter->peak = (struct peak){ 0 };
}

void limiter_note_start(struct limiter *limiter)
{
        limiter->timesheet.now.is_still = false;
}

void limiter_note_end(struct limiter *limiter)
{
        if (limiter->next_check == NEVER)
                return;
        limiter->next_check = 0;
        limiter->is_final = true;
}

bool limiter_samples(const struct limiter *limiter)
{
        return uses(limiter, MECHANISM_SAMPLED);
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
                       ? lower(RLIMIT_NPROC, order->limits[LIMIT_PIDS] + 1 + order->has_second_thread)
                       : 0;
}

static uint64_t cgroup_counter(const struct limiter *limiter, const char *file, const char *key)
{
        char text[1024];

        return read_setting(limiter->order->cgroup, file, text, sizeof text) == 0 ? number_after(text, key)
                                                                                  : 0;
}

/* A kill for the host's lack of memory counts as "oom_kill" too, but not as "oom". */
static bool ran_out_of_memory(const struct limiter *limiter)
{
        return limiter->mechanisms[LIMIT_MEMORY] == MECHANISM_CGROUP &&
               cgroup_counter(limiter, "memory.events", "\noom_kill ") &&
               cgroup_counter(limiter, "memory.events", "\noom ");
}

static bool is_above_memory(struct limiter *limiter, uint64_t *pause)
{
        const struct sample *sample = &limiter->timesheet.now;
        uint64_t limit = limiter->order->limits[LIMIT_MEMORY], largest = 0, all = 0;
        uint64_t files = holdings_in_files(&limiter->holdings, sample, limiter->is_final);
        bool was_above = limiter->was_above_memory;

        list_each (process, &sample->processes) {
                if (process->vanishing || process->has_exited)
                        continue;
                largest = MAX(largest, process->anonymous + process->swapped);
                all += process->anonymous + process->swapped + process->shared;
        }
        if (peak_passed(&limiter->peak, &limiter->timesheet, limit))
                return true;
        /* That sum is cheap, and too high: shared pages count for each process. */
        uint64_t held = all + files;
        if (held > limit) {
                files = holdings_in_files(&limiter->holdings, sample, true);
                held = files + holdings_in_processes(&limiter->holdings, sample);
        }
        if (held > limiter->held || !sample->is_still)
                *pause = pause_for(excess(limit, held));
        limiter->held = held;
        limiter->was_above_memory = held > limit;
        /* One look may catch a child that still shares its parent's memory, between vfork and exec. */
        return limiter->was_above_memory && (was_above || files + largest > limit);
}

static uint64_t count_threads(const struct sample *sample)
{
        uint64_t threads = 0;

        list_each (process, &sample->processes)
                threads += process->vanishing ? 0 : process->threads;
        return threads;
}

static uint64_t reaped_time(void)
{
        struct rusage reaped;

        getrusage(RUSAGE_CHILDREN, &reaped);
        return nanoseconds(reaped.ru_utime) + nanoseconds(reaped.ru_stime);
}

static enum limit judge_sample(struct limiter *limiter, uint64_t *pause)
{
        const enum limit_mechanism *mechanisms = limiter->mechanisms;
        const uint64_t *limits = limiter->order->limits;
        bool samples_memory = mechanisms[LIMIT_MEMORY] == MECHANISM_SAMPLED;
        struct timesheet *timesheet = &limiter->timesheet;
        uint64_t reaped_ns = reaped_time();

        timesheet_look(timesheet, ALL_DESCENDANTS, reaped_ns, samples_memory);
        if (mechanisms[LIMIT_CPUS] == MECHANISM_SAMPLED)
                sample_confine_threads(&timesheet->now, &limiter->cpus);
        if (samples_memory && is_above_memory(limiter, pause))
                return LIMIT_MEMORY;
        if (mechanisms[LIMIT_PIDS] == MECHANISM_SAMPLED &&
            count_threads(&timesheet->now) > limits[LIMIT_PIDS])
                return LIMIT_PIDS;
        if (mechanisms[LIMIT_CPU_TIME] == MECHANISM_SAMPLED &&
            timesheet_total(timesheet, reaped_ns) >= limits[LIMIT_CPU_TIME])
                return LIMIT_CPU_TIME;
        return LIMIT_COUNT;
}

static enum limit judge_cgroup(const struct limiter *limiter)
{
        if (ran_out_of_memory(limiter))
                return LIMIT_MEMORY;
        if (limiter->mechanisms[LIMIT_CPU_TIME] == MECHANISM_CGROUP &&
            limiter_cgroup_time(limiter) >= limiter->order->limits[LIMIT_CPU_TIME])
                return LIMIT_CPU_TIME;
        return LIMIT_COUNT;
}

uint64_t limiter_cgroup_time(const struct limiter *limiter)
{
        return uses(limiter, MECHANISM_CGROUP) ? cgroup_counter(limiter, "cpu.stat", "usage_usec ") * 1000
                                               : 0;
}

/* A running process's clock moves only with the scheduler's tick, so a short pause proves no rest. */
static bool is_at_rest(const struct limiter *limiter)
{
        return !limiter->is_final && !limiter->was_above_memory &&
               clock_now() >= limiter->last_look + SAMPLE_PERIOD &&
               sample_is_current(&limiter->timesheet.now);
}

bool limiter_check(struct limiter *limiter, enum limit *limit)
{
        uint64_t began = effort_now(), pause = SAMPLE_PERIOD;
        enum limit passed = judge_cgroup(limiter);

        if (passed == LIMIT_COUNT && limiter_samples(limiter) && !is_at_rest(limiter)) {
                passed = judge_sample(limiter, &pause);
                /* There may be no later look to confirm it. */
                if (passed == LIMIT_COUNT && limiter->was_above_memory && limiter->is_final)
                        passed = judge_sample(limiter, &pause);
                limiter->last_look = clock_now();
        }
        limiter->is_final = false;
        limiter->next_check = clock_now() + (limiter->was_above_memory
                                                     ? MILLISECOND
                                                     : timesheet_pause(&limiter->timesheet, pause, began));
        if (passed != LIMIT_COUNT)
                *limit = passed;
        return passed != LIMIT_COUNT;
}

static bool ended_at_file_size(const struct limiter *limiter, int wait_status)
{
        if (limiter->mechanisms[LIMIT_FILE_SIZE] == MECHANISM_NONE)
                return false;
        if (WIFSIGNALED(wait_status))
                return WTERMSIG(wait_status) == SIGXFSZ;
        /* A shell passes its child's signal on as a status, which any program may also choose. */
        return WEXITSTATUS(wait_status) == 128 + SIGXFSZ && find_full_file(limiter->order, limiter->since);
}

bool limiter_explains(const struct limiter *limiter, int wait_status, enum limit *limit)
{
        *limit = ran_out_of_memory(limiter) ? LIMIT_MEMORY : LIMIT_FILE_SIZE;
        return *limit == LIMIT_MEMORY || ended_at_file_size(limiter, wait_status);
}
