#include "supervisor/counters.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "supervisor/confine.h"

enum {
        /* The smallest ring: a page that describes it, and a page of records. */
        RING_PAGES = 2,
};

static bool is_under_foreign_filter(void)
{
        char text[16 * 1024];

        return read_about(getpid(), "status", text, sizeof text) < 0 ||
               number_after(text, "\nSeccomp_filters:") > (supervisor_password() ? 1 : 0);
}

/* Somebody else's filter may kill whoever asks for a counter, as systemd's does. So a child asks first. */
static bool survives_asking(void)
{
        const pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
        int status;

        if (child == 0) {
                /* A core file would hold the secrets. */
                prctl(PR_SET_DUMPABLE, 0);
                syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0, supervisor_password());
                _exit(0);
        }
        return child > 0 && waitpid(child, &status, __WALL) == child && WIFEXITED(status);
}

/* Remembered, since a filter belongs to the whole process. */
static bool may_ask(void)
{
        static bool is_known, is_safe;

        if (!is_known)
                is_safe = !is_under_foreign_filter() || survives_asking();
        is_known = true;
        return is_safe;
}

int open_counter(struct perf_event_attr attributes, pid_t thread, int processor)
{
        if (!may_ask()) {
                errno = EPERM;
                return -1;
        }
        attributes.size = sizeof attributes;
        attributes.type = PERF_TYPE_SOFTWARE;
        /* An ordinary user may open only counters that exclude the kernel. A clock counts the kernel's time
         * anyway. */
        attributes.exclude_kernel = true;
        return (int)syscall(SYS_perf_event_open, &attributes, thread, processor, -1, PERF_FLAG_FD_CLOEXEC,
                            supervisor_password());
}

int open_anchor(void)
{
        return open_counter((struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .disabled = true }, 0,
                            -1);
}

void stopwatch_start(struct stopwatch *stopwatch, const struct sample *sample)
{
        const struct perf_event_attr clock = { .config = PERF_COUNT_SW_TASK_CLOCK, .inherit = true };
        /* All threads are listed first. One that began after its parent had got a counter would count
         * twice. */
        pid_list threads = sample_threads(&stopwatch->arena, sample);
        struct rlimit files = { 0 };

        getrlimit(RLIMIT_NOFILE, &files);
        list_each (thread, &threads) {
                int counter = open_counter(clock, *thread, -1);

                if (counter < 0)
                        continue;
                list_add(&stopwatch->arena, &stopwatch->counters, counter);
                /* The samples need descriptors too. */
                if ((rlim_t)counter >= files.rlim_cur / 2)
                        return;
        }
}

static int open_for_children(uint64_t event)
{
        const struct perf_event_attr attributes = {
                .config = event, .inherit = true, .disabled = true, .enable_on_exec = true
        };

        return open_counter(attributes, 0, -1);
}

void stopwatch_start_ahead(struct stopwatch *stopwatch)
{
        scoped_fd int anchor = open_anchor(), faults = open_for_children(PERF_COUNT_SW_PAGE_FAULTS);
        scoped_fd int clock = open_for_children(PERF_COUNT_SW_TASK_CLOCK);

        if (anchor >= 0 && faults >= 0 && clock >= 0)
                list_add(&stopwatch->arena, &stopwatch->counters, take_fd(&clock));
        stopwatch->is_ahead = stopwatch->counters.count > 0;
        if (stopwatch->is_ahead) {
                stopwatch->anchor = take_fd(&anchor);
                stopwatch->faults = take_fd(&faults);
        }
}

static uint64_t read_counter(int counter)
{
        uint64_t counted;

        return read(counter, &counted, sizeof counted) == sizeof counted ? counted : 0;
}

bool stopwatch_has_unreaped_faults(const struct stopwatch *stopwatch)
{
        struct rusage reaped;

        return stopwatch->is_ahead && !has_children() && getrusage(RUSAGE_CHILDREN, &reaped) == 0 &&
               read_counter(stopwatch->faults) > (uint64_t)(reaped.ru_minflt + reaped.ru_majflt);
}

uint64_t stopwatch_read(const struct stopwatch *stopwatch)
{
        uint64_t total = 0;

        list_each (counter, &stopwatch->counters)
                total += read_counter(*counter);
        return total;
}

void stopwatch_release(struct stopwatch *stopwatch)
{
        list_each (counter, &stopwatch->counters)
                close(*counter);
        if (stopwatch->is_ahead) {
                close(stopwatch->anchor);
                close(stopwatch->faults);
        }
        arena_release(&stopwatch->arena);
        *stopwatch = (struct stopwatch){ 0 };
}

static size_t ring_size(void)
{
        return RING_PAGES * (size_t)getpagesize();
}

/* The mapping keeps the counter open, and so a thread takes no descriptor. */
static int watch_thread(struct bell *bell, pid_t thread)
{
        const struct perf_event_attr switches = { .config = PERF_COUNT_SW_DUMMY,
                                                  .context_switch = true,
                                                  .watermark = true,
                                                  .wakeup_watermark = 1 };
        scoped_fd int counter = open_counter(switches, thread, -1);

        /* A thread that has ended cannot run. */
        if (counter < 0)
                return errno == ESRCH ? 0 : -1;
        void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
        if (ring == MAP_FAILED)
                return -1;
        list_add(&bell->arena, &bell->rings, ring);
        return epoll_ctl(bell->events, EPOLL_CTL_ADD, counter, &(struct epoll_event){ .events = EPOLLIN });
}

static int watch_threads(struct bell *bell, const struct sample *sample)
{
        pid_list threads = sample_threads(&bell->arena, sample);

        list_each (thread, &threads)
                TRY(watch_thread(bell, *thread));
        return arena_check(&bell->arena, threads.count < sample_thread_count(sample) ? -1 : 0, NULL);
}

bool bell_set(struct bell *bell, const struct sample *sample)
{
        bell->events = epoll_create1(EPOLL_CLOEXEC);
        bell->is_set = bell->events >= 0;
        if (bell->is_set && watch_threads(bell, sample) < 0)
                bell_release(bell);
        return bell->is_set;
}

bool bell_has_rung(const struct bell *bell)
{
        list_each (ring, &bell->rings)
                if (((volatile struct perf_event_mmap_page *)*ring)->data_head)
                        return true;
        return false;
}

void bell_release(struct bell *bell)
{
        list_each (ring, &bell->rings)
                munmap(*ring, ring_size());
        if (bell->is_set)
                close(bell->events);
        arena_release(&bell->arena);
        *bell = (struct bell){ 0 };
}
