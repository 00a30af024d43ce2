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

#define LOOK_PERIOD (2 * MILLISECOND)
/* How long a filter whose input has ended may sleep, and how long any other process may run without writing.
 */
#define PATIENCE (50 * MILLISECOND)
#define START_UP (5 * MILLISECOND) /* of processor time */

struct look {
        struct arena arena;
        pid_list others; /* that are no filters */
        bool has_filters;
        bool pending;      /* output is certainly on its way */
        bool undecided;    /* it may be, if something happens soon */
        uint64_t activity; /* a sum of counters, which changes when something happens */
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

static bool is_stream(const char *path)
{
        struct stat status;

        return stat(path, &status) == 0 && is_pipe_or_pseudo_terminal(&status);
}

/* A shell may end before the filter that it has forked has put the pipe on its standard input. */
static bool is_starting(pid_t pid)
{
        struct timespec used;
        clockid_t clock;

        return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0 && !used.tv_sec &&
               (uint64_t)used.tv_nsec < START_UP;
}

static void look_at_process(struct look *look, const struct linger *linger, pid_t pid, bool is_orphan)
{
        const char *input = arena_format(&look->arena, "/proc/%d/fd/0", pid),
                   *output = arena_format(&look->arena, "/proc/%d/fd/1", pid);
        struct stat status;
        char text[4096];

        read_about(pid, "status", text, sizeof text);
        bool runs = strstr(text, "\nState:\tR") || strstr(text, "\nState:\tD");
        bool is_filter =
                stat(input, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_ino != linger->input;
        bool writes_stream = (is_filter || linger->last) && is_stream(output);

        look->pending |= writes_stream && !probe(output, O_WRONLY, POLLOUT);
        if (is_filter) {
                int waiting = probe(input, O_RDONLY, POLLIN);

                look->has_filters = true;
                look->pending |= runs || (waiting & POLLIN);
                look->undecided |= (waiting & POLLHUP) || linger->flushing;
                look->activity += 1 + number_after(text, "\nvoluntary_ctxt_switches:");
                return;
        }
        list_add(&look->arena, &look->others, pid);
        look->pending |= runs && is_orphan && !linger->flushing && is_starting(pid);
        look->undecided |= runs && linger->last;
        if (writes_stream && read_about(pid, "io", text, sizeof text) == 0)
                look->activity += number_after(text, "\nsyscw:");
}

/* A filter that has slept over each line, as one that sends them somewhere does, will sleep over the last. */
static uint64_t learn_patience(struct linger *linger, bool moved, uint64_t now)
{
        if (moved && linger->last_move)
                linger->longest_pause = MAX(linger->longest_pause, now - linger->last_move);
        if (moved)
                linger->last_move = now;
        return PATIENCE + 2 * linger->longest_pause;
}

uint64_t linger_look(struct linger *linger, struct lineage lineage)
{
        scoped(look_release) struct look look = { 0 };
        pid_list pids = { 0 };
        uint64_t start = clock_now();

        size_t orphans = has_children() ? list_descendants(&look.arena, lineage, &pids) : 0;
        if (!pids.count)
                return 0;
        list_each (pid, &pids)
                look_at_process(&look, linger, *pid, pid < pids.items + orphans);

        /* Data may have moved on between the looks at two processes, so only two equal looks prove rest. */
        bool moved = look.activity != linger->activity;
        if (moved || look.pending || !linger->last_activity)
                linger->last_activity = start;
        linger->activity = look.activity;
        uint64_t patience = learn_patience(linger, moved, start);
        bool at_rest =
                !moved && !look.pending && !(look.undecided && start < linger->last_activity + patience);
        if (at_rest && (!linger->last || linger->flushing || !look.has_filters || !look.others.count))
                return 0;
        if (at_rest) {
                linger->flushing = true;
                linger->last_activity = start;
                list_each (pid, &look.others)
                        kill(*pid, SIGKILL);
        }
        uint64_t end = clock_now();
        return end + MAX(LOOK_PERIOD, end - start);
}
