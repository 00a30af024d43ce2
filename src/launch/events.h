/* The one epoll behind a worker's descriptor. */
#pragma once

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/scoped.h"

enum event {
        EVENT_STDOUT, /* these two index a worker's outputs */
        EVENT_STDERR,
        EVENT_ECHO,
        EVENT_INPUT,
        EVENT_INPUT_TIMER,
        EVENT_CHANNEL,
        EVENT_PROCESS,
        EVENT_NETWORK,
        EVENT_COUNT,
};

/* Adds the descriptor, or changes what is awaited of it. */
static inline int events_watch(int events, int fd, uint32_t awaited, enum event event)
{
        struct epoll_event entry = { .events = awaited, .data.u32 = event };

        if (epoll_ctl(events, EPOLL_CTL_ADD, fd, &entry) == 0)
                return 0;
        return errno == EEXIST ? epoll_ctl(events, EPOLL_CTL_MOD, fd, &entry) : -1;
}

/* Closing is not enough, since a child that the host has forked may hold the same file open. */
static inline void events_forget(int events, int fd)
{
        if (fd >= 0)
                epoll_ctl(events, EPOLL_CTL_DEL, fd, NULL);
}

static inline void events_close(int events, int *fd)
{
        events_forget(events, *fd);
        close_fd(fd);
}

/* Makes the timer when it is first needed. It fires once; a delay of 0 stops it. */
static inline int events_set_timer(int events, int *timer, uint64_t delay, enum event event)
{
        struct itimerspec when = { .it_value = { (time_t)(delay / SECOND), (long)(delay % SECOND) } };

        if (*timer < 0 && !delay)
                return 0;
        if (*timer < 0 && ((*timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
                           events_watch(events, *timer, EPOLLIN | EPOLLET, event) < 0))
                return -1;
        return timerfd_settime(*timer, 0, &when, NULL);
}
