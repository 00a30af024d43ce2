#include "supervisor/waiting.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "supervisor/sample.h"

/* The system call in which a thread sleeps. */
struct call {
        pid_t pid;
        long number;
        uint64_t arguments[5];
};

/* The kernel does not tell when a sleep began. If it is longer than its process is old, as that of the
 * program `sleep` is, it began with the process at the earliest. */
static uint64_t rest_of(pid_t pid, uint64_t length)
{
        char text[1024];
        const char *field = read_about(pid, "stat", text, sizeof text) == 0 ? strrchr(text, ')') : NULL;

        for (int number = 2; field && number < 22; number++)
                field = strchr(field + 1, ' ');
        uint64_t age = field ? excess(read_clock(CLOCK_BOOTTIME), strtoull(field, NULL, 10) * tick_ns()) : 0;
        return length > age ? length - age : length;
}

/* The time to which an argument points: seconds, and a fraction in `unit`. */
static uint64_t time_at(const struct call *call, int argument, uint64_t unit)
{
        char path[64];
        uint64_t time[2];

        snprintf(path, sizeof path, "/proc/%d/mem", call->pid);
        scoped_fd int memory = call->arguments[argument] ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (memory < 0 || pread(memory, time, sizeof time, (off_t)call->arguments[argument]) != sizeof time ||
            time[0] >= NEVER / SECOND / 2)
                return NEVER;
        return time[0] * SECOND + time[1] * unit;
}

static uint64_t milliseconds_in(const struct call *call, int argument)
{
        return (int)call->arguments[argument] < 0 ? NEVER : (uint32_t)call->arguments[argument] * MILLISECOND;
}

static uint64_t time_until(const struct call *call, int argument, clockid_t clock)
{
        return excess(time_at(call, argument, 1), read_clock(clock));
}

static uint64_t futex_timer(const struct call *call)
{
        int operation = (int)call->arguments[1];

        if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT)
                return time_at(call, 3, 1);
        return time_until(call, 3, operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC);
}

/* How long it is at most until the call returns by itself. */
static uint64_t timer_of(const struct call *call)
{
        switch (call->number) {
        case SYS_nanosleep:
                return rest_of(call->pid, time_at(call, 0, 1));
        case SYS_clock_nanosleep:
                return call->arguments[1] & TIMER_ABSTIME
                               ? time_until(call, 2, call->arguments[0] ? CLOCK_MONOTONIC : CLOCK_REALTIME)
                               : rest_of(call->pid, time_at(call, 2, 1));
        case SYS_futex:
                return futex_timer(call);
        case SYS_ppoll:
                return time_at(call, 2, 1);
        case SYS_pselect6:
                return time_at(call, 4, 1);
        case SYS_epoll_pwait:
                return milliseconds_in(call, 3);
#ifdef SYS_poll
        case SYS_select:
                return time_at(call, 4, MILLISECOND / 1000);
        case SYS_poll:
                return milliseconds_in(call, 2);
        case SYS_epoll_wait:
                return milliseconds_in(call, 3);
#endif
        default:
                return NEVER;
        }
}

static enum waiting find_timer(struct arena *arena, pid_t pid, uint64_t horizon, uint64_t *timer)
{
        scoped_dir DIR *threads = opendir(arena_format(arena, "/proc/%d/task", pid));
        enum waiting waiting = WAITING_UNKNOWN;

        for (struct dirent *thread; threads && (thread = readdir(threads));) {
                struct call call = { .pid = pid };
                char text[256], *at = text;

                if (thread->d_name[0] == '.' ||
                    read_about(pid, arena_format(arena, "task/%s/syscall", thread->d_name), text,
                               sizeof text) < 0)
                        continue;
                call.number = strtol(at, &at, 10);
                for (size_t i = 0; i < COUNT(call.arguments); i++)
                        call.arguments[i] = strtoull(at, &at, 16);

                /* For a running thread, the file has no number of a system call. */
                uint64_t own = at == text ? 0 : timer_of(&call);
                waiting = MAX(waiting, own <= horizon ? WAITING_FOR_TIMER : WAITING_IDLY);
                if (own <= horizon)
                        *timer = MAX(*timer, own);
        }
        return waiting;
}

typedef LIST(uint64_t) inode_list;

static int compare_inodes(const void *a, const void *b)
{
        return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static inode_list list_sockets(struct arena *arena, pid_t pid)
{
        scoped_dir DIR *descriptors = opendir(arena_format(arena, "/proc/%d/fd", pid));
        inode_list sockets = { 0 };

        for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
                char target[64] = "";

                if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
                    number_after(target, "socket:["))
                        list_add(arena, &sockets, number_after(target, "socket:["));
        }
        list_sort(&sockets, compare_inodes);
        return sockets;
}

/* One bit for each state that one of the process's TCP sockets is in. */
static unsigned find_socket_states(struct arena *arena, pid_t pid)
{
        static const char *const tables[] = { "tcp", "tcp6" };
        inode_list sockets = list_sockets(arena, pid);
        unsigned states = 0;

        for (size_t i = 0; sockets.count && i < COUNT(tables); i++) {
                scoped_buffer struct buffer text = { 0 };

                if (read_file(arena_format(arena, "/proc/%d/net/%s", pid, tables[i]), 64 * MIB, &text, NULL) <
                    0)
                        continue;
                for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
                        char state[3], inode[21];

                        if (sscanf(line, "%*s %*s %*s %2s %*s %*s %*s %*s %*s %20s", state, inode) == 2 &&
                            bsearch(&(uint64_t){ strtoull(inode, NULL, 10) }, sockets.items, sockets.count,
                                    sizeof *sockets.items, compare_inodes))
                                states |= 1U << (strtoul(state, NULL, 16) & 15);
                }
        }
        return states;
}

enum waiting waiting_of(struct arena *arena, pid_t pid, uint64_t horizon, uint64_t *timer)
{
        unsigned states = find_socket_states(arena, pid);

        if (states & 1U << TCP_LISTEN)
                return WAITING_IDLY;
        if (states & (1U << TCP_SYN_SENT | 1U << TCP_ESTABLISHED))
                return WAITING_FOR_ANSWER;
        return find_timer(arena, pid, horizon, timer);
}
