#include "supervisor/limiter.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "broker/threads.h"
#include "supervisor/full_file.h"

#define SHORTEST_PAUSE (MILLISECOND / 10)
#define REST_BEFORE_BELL (500 * MILLISECOND)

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

static bool has_checks(const struct limiter *limiter)
{
        return uses(limiter, MECHANISM_SAMPLED) || uses(limiter, MECHANISM_CGROUP);
}

/* The time until the next look. It is shorter the sooner `threads` threads could use up the headroom. */
static uint64_t pause_for(const struct limiter *limiter, uint64_t headroom, uint64_t threads)
{
        uint64_t rate = BYTES_PER_NANOSECOND * MAX(1, MIN(threads, limiter->processors));

        return MAX(SHORTEST_PAUSE, MIN(SAMPLE_PERIOD, headroom / rate));
}

/* From Linux 6.12, a thread that asks for short turns gets the processor as soon as it wakes. Without that, a
 * look comes late on a busy host. The workers keep the usual turns. */
static void ask_for_short_turns(void)
{
        enum {
                RESET_ON_FORK = 1,
                SHORTEST_TURN_NS = 100 * 1000,
        };
        struct {
                uint32_t size, policy;
                uint64_t flags;
                int32_t nice;
                uint32_t priority;
                uint64_t turn_ns, deadline, period;
        } scheduling = { 0 };

        /* Short turns are reset on fork, and that reset would also take a raised priority from the
         * workers. */
        if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) < 0 ||
            scheduling.policy != SCHED_OTHER || scheduling.nice < 0)
                return;
        scheduling.flags = RESET_ON_FORK;
        scheduling.turn_ns = SHORTEST_TURN_NS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

void limiter_start(struct limiter *limiter, const struct supervisor_order *order)
{
        *limiter = (struct limiter){ .order = order, .next_check = NEVER };
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                limiter->mechanisms[limit] = choose(order, limit);
        if (order->cpus)
                parse_cpus(order->cpus, &limiter->cpus);
        /* Files get their times from this clock. */
        limiter->since = read_clock(CLOCK_REALTIME_COARSE);
        if (!has_checks(limiter))
                return;

        const uint64_t online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
        limiter->processors = order->limits[LIMIT_CPUS] ?: online;
        limiter->next_check = clock_now() + SAMPLE_PERIOD;
        if (limiter->mechanisms[LIMIT_CPU_TIME] == MECHANISM_SAMPLED)
                stopwatch_start_ahead(&limiter->timesheet.stopwatch);
        if (limiter->mechanisms[LIMIT_MEMORY] == MECHANISM_SAMPLED) {
                holdings_start(&limiter->holdings, order, limiter->since);
                watermarks_start(&limiter->watermarks, &limiter->holdings, online);
                ask_for_short_turns();
                limiter->next_check = clock_now() + pause_for(limiter, order->limits[LIMIT_MEMORY], 1);
        }
}

void limiter_forget_tree(struct limiter *limiter)
{
        timesheet_release(&limiter->timesheet);
        watermarks_release(&limiter->watermarks);
        bell_release(&limiter->bell);
}

void limiter_note_start(struct limiter *limiter)
{
        timesheet_note_start(&limiter->timesheet);
        if (!limiter->bell.is_set)
                return;
        bell_release(&limiter->bell);
        limiter->next_check = 0;
}

void limiter_note_end(struct limiter *limiter)
{
        if (!has_checks(limiter))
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
        /* Cloche's own processes count too. */
        uint64_t own =
                1U + order->has_second_thread + order->shares_user_with_template + reserved_broker_threads();
        return limiter->mechanisms[LIMIT_PIDS] == MECHANISM_RLIMIT
                       ? lower(RLIMIT_NPROC, order->limits[LIMIT_PIDS] + own)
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
        uint64_t limit = limiter->order->limits[LIMIT_MEMORY], largest = 0, made = 0, all = 0;
        uint64_t files = holdings_in_files(&limiter->holdings, sample, limiter->is_final);
        bool was_above = limiter->was_above_memory;

        list_each (process, &sample->processes) {
                if (process->vanishing || process->has_exited)
                        continue;
                largest = MAX(largest, process->anonymous);
                made += excess(process->anonymous, process->inherited);
                all += process->anonymous + process->shared;
        }
        /* `own` counts no page twice, so it is a lower bound. */
        uint64_t own = MAX(largest, made);
        if (own > limit) {
                limiter->held = files + own;
                return true;
        }
        const uint64_t peak = watermarks_of_living(&limiter->watermarks, sample, limit);
        if (peak) {
                limiter->held = peak;
                return true;
        }
        /* This sum is a cheap upper bound: a shared page counts once for each process. */
        uint64_t held = all + files;
        if (held > limit) {
                files = holdings_in_files(&limiter->holdings, sample, true);
                held = files + holdings_in_processes(&limiter->holdings, sample);
        }
        if (held > limiter->held || !sample->is_still)
                *pause = pause_for(limiter, excess(limit, held), sample_thread_count(sample));
        limiter->held = held;
        limiter->was_above_memory = held > limit;
        /* A process's share of a page grows when another lets go of it, so one look may count a page twice.
         * The verdict then needs a second look. */
        return limiter->was_above_memory && (was_above || files + own > limit);
}

static uint64_t reaped_time(void)
{
        struct rusage reaped;

        getrusage(RUSAGE_CHILDREN, &reaped);
        return timeval_ns(reaped.ru_utime) + timeval_ns(reaped.ru_stime);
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
            sample_thread_count(&timesheet->now) > limits[LIMIT_PIDS])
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
        return !limiter->is_final && !limiter->was_above_memory && !bell_has_rung(&limiter->bell) &&
               clock_now() >= limiter->last_look + SAMPLE_PERIOD &&
               sample_is_current(&limiter->timesheet.now);
}

/* With a cgroup only processor time needs checks. The kernel enforces the other limits, and a kill for memory
 * shows as the end of a child. */
static uint64_t next_cgroup_check(const struct limiter *limiter)
{
        if (limiter->mechanisms[LIMIT_CPU_TIME] != MECHANISM_CGROUP)
                return NEVER;

        uint64_t left = excess(limiter->order->limits[LIMIT_CPU_TIME], limiter_cgroup_time(limiter));
        return clock_now() + MAX(MILLISECOND, left / limiter->processors);
}

/* A thread may have begun to run just before the bell was set. So it is trusted from the next check on, when
 * that thread's clock would have moved. */
static uint64_t rest(struct limiter *limiter)
{
        if (limiter->bell.is_set)
                return NEVER;
        if (!limiter->has_tried_bell && clock_now() >= limiter->last_look + REST_BEFORE_BELL) {
                limiter->has_tried_bell = true;
                bell_set(&limiter->bell, &limiter->timesheet.now);
        }
        return clock_now() + SAMPLE_PERIOD;
}

static enum limit check_by_sampling(struct limiter *limiter)
{
        uint64_t began = effort_now(), pause = SAMPLE_PERIOD;

        const bool rests = is_at_rest(limiter);
        if (rests && limiter->holdings.is_stale) {
                /* No look follows while it rests, so this one must miss nothing. */
                limiter->holdings.next_search = 0;
        } else if (rests) {
                limiter->next_check =
                        MAX(rest(limiter), clock_now() + timesheet_pause(&limiter->timesheet, pause, began));
                return LIMIT_COUNT;
        }
        enum limit passed = judge_sample(limiter, &pause);
        /* The worker has ended, so the look that confirms the verdict must be taken now. */
        if (passed == LIMIT_COUNT && limiter->was_above_memory && limiter->is_final)
                passed = judge_sample(limiter, &pause);
        bell_release(&limiter->bell);
        limiter->has_tried_bell = false;
        limiter->last_look = clock_now();
        pause = timesheet_pause(&limiter->timesheet, pause, began);
        limiter->next_check = limiter->last_look + (limiter->was_above_memory ? MILLISECOND : pause);
        return passed;
}

bool limiter_is_due(const struct limiter *limiter)
{
        if (!has_checks(limiter))
                return false;
        if (!limiter_samples(limiter))
                return true;
        return clock_now() >= limiter->next_check || bell_has_rung(&limiter->bell);
}

int limiter_descriptor(const struct limiter *limiter)
{
        return limiter->bell.is_set ? limiter->bell.events : -1;
}

bool limiter_check(struct limiter *limiter, enum limit *limit)
{
        enum limit passed = judge_cgroup(limiter);

        if (passed == LIMIT_COUNT && limiter_samples(limiter))
                passed = check_by_sampling(limiter);
        else
                limiter->next_check = next_cgroup_check(limiter);
        limiter->is_final = false;
        if (passed != LIMIT_COUNT)
                *limit = passed;
        return passed != LIMIT_COUNT;
}

bool limiter_check_reaped(struct limiter *limiter, const struct rusage *usage)
{
        if (limiter->mechanisms[LIMIT_MEMORY] != MECHANISM_SAMPLED)
                return false;

        const uint64_t peak =
                watermarks_of_reaped(&limiter->watermarks, usage, limiter->order->limits[LIMIT_MEMORY]);
        limiter->held = MAX(limiter->held, peak);
        return peak > 0;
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
