/* The most that a command's tree has held, and the limits that it reached on the way. Only a record shows
 * these, so only a command with one is followed. */
#pragma once

#include "supervisor/limiter.h"

/* The figures of one look that are cheap to get. The tree holds between `least` and `most` bytes. */
struct tally {
        uint64_t files, least, most;
        uint64_t faults;
        uint64_t ids; /* the sum of its processes' ids */
};

struct peaks {
        const struct limiter *limiter; /* NULL if the command is not followed */
        struct sample sample;
        struct holdings holdings;
        uint64_t next_look;
        uint64_t paid_until; /* when the looks so far will have taken no more than their share of the time */
        uint64_t memory, processes;
        uint64_t most; /* at the last look */
        bool owes_walk;
        struct {
                struct tally tally;
                uint64_t bytes, time, paid_until;
                uint64_t effort; /* within the current look */
        } walk;                  /* the last one through the page tables */
        uint64_t refused_forks;  /* by the cgroup, before the command began */
        unsigned limits_hit;
};

/* Before the worker starts. */
void peaks_start(struct peaks *peaks, const struct limiter *limiter);

/* Looks if it is time to, and returns when it is next. */
uint64_t peaks_follow(struct peaks *peaks, struct lineage lineage);

/* Takes a last look at what the main process has left behind, before that is killed. */
void peaks_note_end(struct peaks *peaks, struct lineage lineage);

/* Completes an outcome that has its other figures. */
void peaks_report(struct peaks *peaks, struct outcome *outcome);

void peaks_release(struct peaks *peaks);
