#include "supervisor/linger.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/stream_kind.h"
#include "supervisor/sample.h"
#include "supervisor/waiting.h"

#define LOOK_PERIOD (2 * MILLISECOND)
/* How long a filter whose input has ended may sleep, and how long any other process may run without writing.
 */
#define PATIENCE (50 * MILLISECOND)
#define START_UP (5 * MILLISECOND) /* of processor time */

/* A process that wakes more often than this without reading or writing only polls a timer. */
#define IDLE_WAKINGS 2

struct filter {
        pid_t pid;
        int input; /* what poll says of it */
};

struct look {
        struct arena arena;
        uint64_t horizon; /* the time until the deadline */
        LIST(struct filter) filters;
        pid_list others;
        LIST(ino_t) inputs, full_outputs;
        bool pending;   /* output is certainly on its way */
        bool undecided; /* it may be, if something happens soon */
        uint64_t timer; /* until the last filter wakes by itself */
        /* Sums of counters, which change when something happens. */
        uint64_t wakings, transfers;
};

static void look_release(struct look *look)
{
        arena_release(&look->arena);
}

/* What poll says of another process's descriptor. */
static int probe(const char *path, int mode, short awaited)
{
        scoped_fd int fd = open(path, mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        struct pollfd event = { .fd = fd, .events = awaited };

        return fd < 0 || poll(&event, 1, 0) < 0 ? POLLERR : event.revents;
}

/* A shell may end before the filter that it has forked has put the pipe on its standard input. */
static bool is_starting(pid_t pid)
{
        struct timespec used;
        clockid_t clock;

        return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0 && !used.tv_sec &&
               (uint64_t)used.tv_nsec < START_UP;
}

/* Returns whether the process writes to a stream. */
static bool look_at_output(struct look *look, pid_t pid)
{
        const char *path = arena_format(&look->arena, "/proc/%d/fd/1", pid);
        struct stat status;

        if (stat(path, &status) < 0 || !is_pipe_or_pseudo_terminal(&status))
                return false;
        if (!probe(path, O_WRONLY, POLLOUT))
                list_add(&look->arena, &look->full_outputs, status.st_ino);
        return true;
}

static bool is_input(const struct look *look, ino_t pipe)
{
        list_each (input, &look->inputs)
                if (*input == pipe)
                        return true;
        return false;
}

/* Whether a full pipe leads to the caller. If another of the worker's processes reads it, that process is
 * judged instead. */
static bool waits_for_caller(const struct look *look)
{
        list_each (output, &look->full_outputs)
                if (!is_input(look, *output))
                        return true;
        return false;
}

static void count_transfers(struct look *look, pid_t pid, bool with_reads)
{
        char text[512];

        if (read_about(pid, "io", text, sizeof text) == 0)
                look->transfers +=
                        number_after(text, "\nsyscw:") + (with_reads ? number_after(text, "\nsyscr:") : 0);
}

static void look_at_sleeper(struct look *look, struct filter filter)
{
        enum waiting waiting = waiting_of(&look->arena, filter.pid, look->horizon, &look->timer);

        look->undecided = true;
        look->pending |=
                waiting == WAITING_FOR_ANSWER || (waiting == WAITING_UNKNOWN && filter.input & POLLIN);
}

static bool is_running(const char *status)
{
        return strstr(status, "\nState:\tR") || strstr(status, "\nState:\tD");
}

static void look_at_filter(struct look *look, const struct linger *linger, struct filter filter,
                           const char *status)
{
        list_add(&look->arena, &look->filters, filter);
        look_at_output(look, filter.pid);
        count_transfers(look, filter.pid, true);
        look->wakings += 1 + number_after(status, "\nvoluntary_ctxt_switches:");
        look->undecided |= linger->flushing;
        if (is_running(status))
                look->pending = true;
        else if (filter.input & (POLLIN | POLLHUP))
                look_at_sleeper(look, filter);
}

static void look_at_other(struct look *look, const struct linger *linger, pid_t pid, const char *status,
                          bool is_orphan)
{
        list_add(&look->arena, &look->others, pid);
        look->pending |= is_running(status) && is_orphan && !linger->flushing && is_starting(pid);
        look->undecided |= is_running(status) && linger->last;
        if (linger->last && look_at_output(look, pid))
                count_transfers(look, pid, false);
}

static const struct filter *find_filter(const struct look *look, uint64_t pid)
{
        list_each (filter, &look->filters)
                if ((uint64_t)filter->pid == pid)
                        return filter;
        return NULL;
}

static void look_at_process(struct look *look, const struct linger *linger, pid_t pid, bool is_orphan)
{
        const char *path = arena_format(&look->arena, "/proc/%d/fd/0", pid);
        struct stat input;
        char status[4096];

        read_about(pid, "status", status, sizeof status);
        const struct filter *parent = is_orphan ? NULL : find_filter(look, number_after(status, "\nPPid:"));
        bool has_pipe = stat(path, &input) == 0 && S_ISFIFO(input.st_mode) && input.st_ino != linger->input;
        /* The program `sleep` never reads, however soon it wakes. It matters only to a filter that runs it.
         */
        bool reads_pipe = has_pipe && !strstr(status, "Name:\tsleep\n");

        if (has_pipe)
                list_add(&look->arena, &look->inputs, input.st_ino);
        if (reads_pipe || parent)
                look_at_filter(
                        look, linger,
                        (struct filter){ pid, reads_pipe ? probe(path, O_RDONLY, POLLIN) : parent->input },
                        status);
        else
                look_at_other(look, linger, pid, status, is_orphan);
}

/* A filter that has paused over each line, for whatever reason, will pause over the last. */
static uint64_t learn_patience(struct linger *linger, const struct look *look, uint64_t now)
{
        if (look->transfers != linger->transfers) {
                if (linger->last_transfer)
                        linger->extra_patience =
                                MAX(linger->extra_patience, 2 * (now - linger->last_transfer));
                linger->last_transfer = now;
        }
        linger->extra_patience = MAX(linger->extra_patience, look->timer);
        return PATIENCE + linger->extra_patience;
}

static bool is_at_rest(struct linger *linger, const struct look *look, uint64_t now)
{
        /* Data may have moved on between the looks at two processes, so only two equal looks prove rest. */
        bool has_transferred = look->transfers != linger->transfers,
             has_woken = look->wakings != linger->wakings;
        bool pending = look->pending || waits_for_caller(look);
        uint64_t patience = learn_patience(linger, look, now);

        linger->idle_wakings = has_transferred ? 0 : linger->idle_wakings + has_woken;
        const bool has_stirred = has_transferred || has_woken || pending;
        const bool only_polls = linger->idle_wakings > IDLE_WAKINGS;
        if (!linger->last_busy || (has_stirred && !only_polls))
                linger->last_busy = now;
        linger->transfers = look->transfers;
        linger->wakings = look->wakings;
        return !has_transferred && !has_woken && !pending &&
               !(look->undecided && now < linger->last_busy + patience);
}

uint64_t linger_look(struct linger *linger, struct lineage lineage, uint64_t deadline)
{
        uint64_t start = clock_now();
        scoped(look_release) struct look look = { .horizon = excess(deadline, start) };
        pid_list pids = { 0 };

        size_t orphans = has_children() ? list_descendants(&look.arena, lineage, &pids) : 0;
        if (!pids.count)
                return 0;
        list_each (pid, &pids)
                look_at_process(&look, linger, *pid, pid < pids.items + orphans);

        bool at_rest = is_at_rest(linger, &look, start);
        const bool can_flush = linger->last && !linger->flushing && look.filters.count && look.others.count;
        if (at_rest && !can_flush)
                return 0;
        if (at_rest) {
                linger->flushing = true;
                linger->last_busy = start;
                linger->idle_wakings = 0;
                list_each (pid, &look.others)
                        kill(*pid, SIGKILL);
        }
        uint64_t end = clock_now();
        return end + MAX(LOOK_PERIOD, end - start);
}
