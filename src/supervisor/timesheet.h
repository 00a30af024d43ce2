/* The processor time of a tree, including that of children which nobody waits for.
 *
 * The kernel adds a child's time to its parent's when the parent waits, and drops it if the parent ignores
 * SIGCHLD. So when a process has gone, its parent "owes" the time that was last seen. Whatever part of that
 * debt never shows up in the parent's figures counts as dropped. The supervisor itself is the last parent.
 *
 * This misses what a child used after the last look at it. So once a parent is seen to drop time, a stopwatch
 * (counters.h) counts too. Each of the two can only be too low, and the higher one is taken. Under a
 * limit the stopwatch runs from the start. It is still read only from then on, since it also counts the time
 * that a hypervisor takes away. */
#pragma once

#include "supervisor/counters.h"

struct timesheet {
        struct sample before, now;
        uint64_t next_look, pause;
        uint64_t paid_until; /* when the looks so far will have taken no more than their share of the time */
        uint64_t owed_ns;    /* by the supervisor */
        uint64_t dropped_ns;
        uint64_t user_ticks, system_ticks; /* of those that have gone, to divide the dropped time by */
        uint64_t most_resident;

        bool uses_stopwatch;
        struct stopwatch stopwatch;
        uint64_t before_stopwatch_ns; /* the total when it started */
        uint64_t unshown_ns;          /* what it has counted beyond the times of live and reaped processes */
};

#define SAMPLE_PERIOD (10 * MILLISECOND)

/* Replaces `before` and `now`. `reaped_ns` is the time that the supervisor has got from the lineage. */
void timesheet_look(struct timesheet *timesheet, struct lineage lineage, uint64_t reaped_ns,
                    bool with_memory);

/* For a new child of the supervisor. Only a stopwatch that is ahead follows that, so else the next look
 * starts another. */
void timesheet_note_start(struct timesheet *timesheet);

/* For a timesheet that only feeds a record: looks if it is time to, and returns when it is next. */
uint64_t timesheet_follow(struct timesheet *timesheet, struct lineage lineage, uint64_t reaped_ns);

/* The time of the whole tree at the last look. */
uint64_t timesheet_total(const struct timesheet *timesheet, uint64_t reaped_ns);

/* Adds to the times that the supervisor has reaped those that were dropped. */
void timesheet_add_dropped(const struct timesheet *timesheet, uint64_t *user_ns, uint64_t *system_ns);

/* When to look again, if `wanted` is the pause to aim for and the look began at `effort_now()` = `began`. */
uint64_t timesheet_pause(struct timesheet *timesheet, uint64_t wanted, uint64_t began);

/* The supervisor's own processor time. Unlike the clock, it does not grow while others have the processor. */
uint64_t effort_now(void);

void timesheet_release(struct timesheet *timesheet);
