/* An epoll that several parts share, each with a range of event numbers of its own. */
#pragma once

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/scoped.h"

struct events {
        int epoll;
        uint32_t first; /* is added to the part's own numbers, in `data.u32` */
};

/* The range of a part within this part. */
static inline struct events events_from(struct events events, uint32_t first)
{
        return (struct events){ events.epoll, events.first + first };
}

/* Adds the descriptor, or changes what is awaited of it. */
static inline int events_watch(struct events events, int fd, uint32_t awaited, uint32_t event)
{
        struct epoll_event entry = { .events = awaited, .data.u32 = events.first + event };

        if (epoll_ctl(events.epoll, EPOLL_CTL_ADD, fd, &entry) == 0)
                return 0;
        return errno == EEXIST ? epoll_ctl(events.epoll, EPOLL_CTL_MOD, fd, &entry) : -1;
}

/* Closing is not enough, since a child that the host has forked may hold the same file open. */
static inline void events_forget(struct events events, int fd)
{
        if (fd >= 0 && events.epoll >= 0)
                epoll_ctl(events.epoll, EPOLL_CTL_DEL, fd, NULL);
}

static inline void events_close(struct events events, int *fd)
{
        events_forget(events, *fd);
        close_fd(fd);
}

/* What poll() says of the descriptor now. */
static inline short ready_for(int fd, short awaited)
{
        struct pollfd probe = { .fd = fd, .events = awaited };

        return (short)(poll(&probe, 1, 0) > 0 ? probe.revents : 0);
}

static inline size_t waiting_in(int pipe)
{
        int size = 0;

        return pipe >= 0 && ioctl(pipe, FIONREAD, &size) == 0 ? (size_t)size : 0;
}

/* Makes the timer when it is first needed. It fires once; a delay of 0 stops it. */
static inline int events_set_timer(struct events events, int *timer, uint64_t delay, uint32_t event)
{
        struct itimerspec when = { .it_value = { (time_t)(delay / SECOND), (long)(delay % SECOND) } };

        if (*timer < 0 && !delay)
                return 0;
        if (*timer < 0 && ((*timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
                           events_watch(events, *timer, EPOLLIN | EPOLLET, event) < 0))
                return -1;
        return timerfd_settime(*timer, 0, &when, NULL);
}
