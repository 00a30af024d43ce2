/* The kernel's performance counters, for what /proc cannot tell.
 *
 * The host's first counter of a thread takes about 10 ms to open, whatever its attributes: the kernel turns
 * on its hooks in the scheduler, and waits until every processor has seen that. They stay on until a second
 * after the last counter is closed. So only a limit is worth a counter before the worker starts.
 *
 * Many hosts forbid counters, and a process that is not dumpable refuses them. */
#pragma once

#include <linux/perf_event.h>

#include "supervisor/sample.h"

/* A software counter. Thread 0 is the caller, and processor -1 is any. */
int open_counter(struct perf_event_attr attributes, pid_t thread, int processor);

/* Keep this open beside counters that children inherit and start at their exec. If a child has copies of all
 * its parent's counters, Linux may swap the two sets to save time. The child's exec would then start the
 * originals, and later children would get none to start. The anchor is not inherited, which prevents the
 * swap. */
int open_anchor(void);

/* The processor time of a sample's processes and of all that they start later, whether or not anybody waits
 * for those. */
struct stopwatch {
        struct arena arena;
        LIST(int) counters;
        bool is_ahead;
        int anchor, faults; /* if it is ahead */
};

/* The stopwatch leaves out threads that it cannot count, so it may read too low but never too high. */
void stopwatch_start(struct stopwatch *stopwatch, const struct sample *sample);

/* Covers the later children of the calling thread, from their exec on. `is_ahead` tells whether it could. */
void stopwatch_start_ahead(struct stopwatch *stopwatch);

/* For one that is ahead, once no child is left: whether it has counted page faults that reaping has not
 * brought. Some process then ended and was not waited for. */
bool stopwatch_has_unreaped_faults(const struct stopwatch *stopwatch);

uint64_t stopwatch_read(const struct stopwatch *stopwatch);
void stopwatch_release(struct stopwatch *stopwatch);

/* Rings as soon as any thread of a sample gets or leaves a processor.
 *
 * A timer on each process's clock would not do. The kernel looks at such timers only at its tick, and between
 * two ticks a process can wake, start a child that has no timer, and sleep again. */
struct bell {
        bool is_set;
        int events; /* while it is set: readable once it has rung */
        struct arena arena;
        LIST(void *) rings;
};

/* Returns whether it could watch every thread. If not, the bell stays unset. */
bool bell_set(struct bell *bell, const struct sample *sample);
bool bell_has_rung(const struct bell *bell);
void bell_release(struct bell *bell);
