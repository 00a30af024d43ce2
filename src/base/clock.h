/* Time in nanoseconds. It is monotonic unless a clock is named. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t timespec_ns(struct timespec time)
{
        return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t timeval_ns(struct timeval time)
{
        return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static inline uint64_t read_clock(clockid_t clock)
{
        struct timespec time;

        clock_gettime(clock, &time);
        return timespec_ns(time);
}

static inline uint64_t clock_now(void)
{
        return read_clock(CLOCK_MONOTONIC);
}

/* The deadline of a call that takes a timeout as poll() does. */
static inline uint64_t deadline_after(int timeout_ms)
{
        return timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MILLISECOND;
}

/* The timeout with which poll() returns at `deadline`. */
static inline int milliseconds_until(uint64_t deadline)
{
        if (deadline == NEVER)
                return -1;
        uint64_t now = clock_now();
        uint64_t left = deadline > now ? (deadline - now + MILLISECOND - 1) / MILLISECOND : 0;
        return left > INT_MAX ? INT_MAX : (int)left;
}
