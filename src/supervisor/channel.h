/* What a launch and its supervisor say to each other. The socket is also the lifeline: when it closes, the
 * tree ends. */
#pragma once

#include "base/error.h"
#include "base/limit.h"

/* Where a keeper and a supervisor find their descriptors; /dev/null fills the places that are not used. */
enum {
        FD_PROTOCOL_READ = 3, /* 0 to 4 are the worker's own */
        FD_PROTOCOL_WRITE,
        FD_CHANNEL,
        FD_CALLER, /* a pidfd, because a child that the caller forked would keep the channel open */
        FD_RELAY,
        FD_TERMINAL, /* the caller's, which only a keeper holds */
        FD_CGROUP,   /* the keeper fills these two, if it makes a cgroup */
        FD_CGROUP_PROCS,
        FD_COUNT,
};

struct request {
        enum {
                REQUEST_CANCEL,
                REQUEST_SIGNAL,
        } kind;
        int signal;
};

struct outcome {
        cloche_reason reason;
        int backend; /* the job's */
        int wait_status;
        enum limit limit; /* for CLOCHE_LIMIT */
        uint64_t wall_ns, user_ns, system_ns, max_rss_bytes;
        enum limit_mechanism mechanisms[LIMIT_COUNT];
};

struct report {
        enum {
                REPORT_STOPPED,
                REPORT_ENDED,
                REPORT_FAILED,
        } kind;
        union {
                struct outcome outcome;
                cloche_error error;
        };
};

void report_send(const struct report *report);

/* Reports the error and exits. */
_Noreturn void report_failure(const cloche_error *error);

/* Moves `fds` to their places, where -1 stands for /dev/null, and closes every other descriptor. */
int arrange_descriptors(const int fds[FD_COUNT], cloche_error *error);

/* Puts /dev/null in the places from `first` to `last`. */
int release_descriptors(int first, int last, cloche_error *error);
