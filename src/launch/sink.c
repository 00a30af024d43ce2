#include "launch/sink.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/sigpipe.h"
#include "base/stream_kind.h"

enum {
        MEMORY_DEVICES = 1, /* the major number of /dev/null and its like */
};

void sink_init(struct sink *sink, struct destination to)
{
        struct stat status;

        *sink = (struct sink){
                .to = to, .events = { .epoll = -1 }, .wakeup = -1, .reopened = -1, .sentinel = -1
        };
        if (to.fd < 0 || fstat(to.fd, &status) < 0)
                return;
        sink->type = status.st_mode & S_IFMT;
        sink->device = status.st_dev;
        sink->inode = status.st_ino;
        if (S_ISFIFO(sink->type) || S_ISSOCK(sink->type) ||
            (S_ISCHR(sink->type) && major(status.st_rdev) != MEMORY_DEVICES))
                sink->method = SINK_NOWAIT;
}

void sink_release(struct sink *sink)
{
        if (sink->thread.runs) {
                pthread_cancel(sink->thread.id);
                pthread_join(sink->thread.id, NULL);
        }
        sink->thread.runs = sink->is_full = false;
        events_close(sink->events, &sink->wakeup);
        events_close(sink->events, &sink->sentinel);
        close_fd(&sink->reopened);
        buffer_release(&sink->thread.load);
        buffer_release(&sink->pending);
        sink->sent = 0;
}

bool sink_is_same(const struct sink *a, const struct sink *b)
{
        if (a->to.fd < 0 && b->to.fd < 0)
                return a->to.call == b->to.call && a->to.context == b->to.context;
        return a->type && b->type && a->device == b->device && a->inode == b->inode;
}

bool sink_is_busy(const struct sink *sink)
{
        return sink->is_full || sink->thread.runs;
}

bool sink_has_lost_reader(const struct sink *sink)
{
        return sink->method != SINK_DIRECT && ready_for(sink->to.fd, 0);
}

/* A named pipe may get another reader. */
int sink_watch_reader(struct sink *sink)
{
        struct statfs system;

        if (!S_ISFIFO(sink->type) || fstatfs(sink->to.fd, &system) < 0 || system.f_type != PIPEFS_MAGIC)
                return 0;
        TRY(sink->sentinel = fcntl(sink->to.fd, F_DUPFD_CLOEXEC, 0));
        return events_watch(sink->events, sink->sentinel, EPOLLET, 0);
}

bool sink_await(const struct sink *sink, uint64_t deadline)
{
        struct pollfd wakeup = { .fd = sink->wakeup, .events = sink->thread.runs ? POLLIN : POLLOUT };

        return clock_now() < deadline && poll(&wakeup, 1, milliseconds_until(deadline)) != 0;
}

/* Watches a copy, since the same descriptor may be watched as the input too. */
static int await_room(struct sink *sink)
{
        sink->is_full = true;
        if (sink->wakeup >= 0)
                return 0;
        TRY(sink->wakeup = fcntl(sink->to.fd, F_DUPFD_CLOEXEC, 0));
        return events_watch(sink->events, sink->wakeup, EPOLLOUT | EPOLLET, 0);
}

static void *write_load(void *context)
{
        struct sink *sink = context;
        const struct buffer *load = &sink->thread.load;

        sink->thread.failure = write_all(sink->to.fd, load->data, load->size) < 0 ? errno : 0;
        eventfd_write(sink->wakeup, 1);
        return NULL;
}

/* The thread takes over all that is pending, and ends when that is written. */
static int start_thread(struct sink *sink)
{
        sigset_t blocked, before;

        if (sink->wakeup < 0) {
                TRY(sink->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
                TRY(events_watch(sink->events, sink->wakeup, EPOLLIN, 0));
        }
        buffer_drop(&sink->pending, sink->sent);
        sink->sent = 0;
        sink->thread.load = sink->pending;
        sink->pending = (struct buffer){ 0 };

        /* The host's signals are for its own threads. With `stty tostop`, writing must still stop the host.
         */
        sigfillset(&blocked);
        sigdelset(&blocked, SIGTTOU);
        pthread_sigmask(SIG_BLOCK, &blocked, &before);
        int failure = pthread_create(&sink->thread.id, NULL, write_load, sink);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        sink->thread.runs = !failure;
        errno = failure;
        return failure ? -1 : 0;
}

/* A terminal and a named pipe refuse RWF_NOWAIT, as does a pipe that was spliced to, and every pipe before
 * Linux 6.4. Opening it again is much faster than a thread, but fails if it is another user's. */
static void do_without_nowait(struct sink *sink)
{
        char path[32];
        struct stat status;

        snprintf(path, sizeof path, "/proc/self/fd/%d", sink->to.fd);
        /* Opening any other device may give a new one, as it does for a terminal's master. */
        if (fstat(sink->to.fd, &status) == 0 && is_pipe_or_pseudo_terminal(&status) &&
            (sink->reopened = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) >= 0)
                return;
        sink->method = SINK_THREAD;
        events_close(sink->events, &sink->wakeup);
}

/* Returns how much has fitted. If the kernel cannot write to this file without waiting, changes the method.
 */
static ssize_t write_what_fits(struct sink *sink, const char *data, size_t size)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();
        size_t done = 0;

        while (done < size && sink->method == SINK_NOWAIT) {
                struct iovec rest = { (char *)data + done, size - done };
                ssize_t written = sink->reopened >= 0 ? writev(sink->reopened, &rest, 1)
                                                      : pwritev2(sink->to.fd, &rest, 1, -1, RWF_NOWAIT);

                if (written >= 0) {
                        done += (size_t)written;
                } else if (errno == EAGAIN) {
                        TRY(await_room(sink));
                        break;
                } else if (errno == EOPNOTSUPP && sink->reopened < 0) {
                        do_without_nowait(sink);
                } else if (errno != EINTR) {
                        return -1;
                }
        }
        return (ssize_t)done;
}

int sink_write(struct sink *sink, const void *data, size_t size)
{
        ssize_t written = 0;

        if (sink->to.fd < 0)
                return sink->to.call(sink->to.context, data, size);
        if (sink->method == SINK_DIRECT)
                return write_all(sink->to.fd, data, size);
        if (sink->method == SINK_NOWAIT && !sink->is_full)
                TRY(written = write_what_fits(sink, data, size));
        TRY(buffer_sink(&sink->pending, (const char *)data + written, size - (size_t)written));
        return sink->method == SINK_THREAD && !sink_is_busy(sink) ? start_thread(sink) : 0;
}

ssize_t sink_splice(struct sink *sink, int source, size_t size)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();
        ssize_t moved = splice(source, NULL, sink->to.fd, NULL, size, SPLICE_F_NONBLOCK);

        if (moved < 0 && errno != EAGAIN && errno != EINTR)
                return -1;
        moved = moved < 0 ? 0 : moved;
        /* If the sink has room, it was the source that fell short, since a worker can read its own pipe. No
         * event would follow. */
        if (moved == (ssize_t)size || ready_for(sink->to.fd, POLLOUT))
                return moved;
        /* What wakes the loop is the pipe again, and no longer a thread. */
        if (sink->method == SINK_THREAD)
                events_close(sink->events, &sink->wakeup);
        sink->method = SINK_NOWAIT;
        TRY(await_room(sink));
        return moved;
}

static int join_thread_if_done(struct sink *sink)
{
        eventfd_t count;

        if (eventfd_read(sink->wakeup, &count) < 0)
                return 0;
        pthread_join(sink->thread.id, NULL);
        sink->thread.runs = false;
        buffer_release(&sink->thread.load);
        errno = sink->thread.failure;
        return errno ? -1 : 0;
}

int sink_resume(struct sink *sink)
{
        struct buffer *pending = &sink->pending;

        if (sink->sentinel >= 0 && sink_has_lost_reader(sink)) {
                errno = EPIPE;
                return -1;
        }
        sink->is_full = false;
        if (sink->thread.runs)
                TRY(join_thread_if_done(sink));
        if (sink->method == SINK_NOWAIT && pending->size) {
                ssize_t written =
                        write_what_fits(sink, pending->data + sink->sent, pending->size - sink->sent);

                TRY(written);
                sink->sent += (size_t)written;
                if (sink->sent == pending->size)
                        sink->sent = pending->size = 0;
        }
        return sink->method == SINK_THREAD && pending->size && !sink->thread.runs ? start_thread(sink) : 0;
}
