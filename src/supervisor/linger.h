/* Decides whether output is still on its way when a worker's main process has ended, as after `exec > >(tee
 * log)`.
 *
 * A filter is a process that reads a pipe from another of the worker's processes, or a child of such a
 * process. The supervisor waits for a filter that is running, or is blocked on its output. If a filter sleeps
 * although its input has ended or has data, the decision depends on what it waits for (waiting.h). */
#pragma once

#include "supervisor/descendants.h"

struct linger {
        ino_t input;   /* the worker's own standard input, which makes no process a filter */
        bool last;     /* all that is left will be killed, so other writers are waited for too */
        bool flushing; /* those others have been killed, so that the filters see the end of their input */
        uint64_t wakings, transfers;       /* as the last look counted them */
        uint64_t last_busy, last_transfer; /* when each was last seen */
        uint64_t idle_wakings;             /* since the last transfer */
        uint64_t extra_patience;           /* for the pauses between transfers, and for timers */
};

/* Looks at the processes once. Returns when to look again, or 0 if nothing is on its way that could arrive
 * before `deadline`. */
uint64_t linger_look(struct linger *linger, struct lineage lineage, uint64_t deadline);
