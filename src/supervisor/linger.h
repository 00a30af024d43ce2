/* Whether output is still on its way when a worker's main process has ended, as after `exec > >(tee log)`.
 *
 * A filter is a process that reads a pipe from another of the worker's processes. It is waited for while it
 * runs, has input left, or waits for room for its output. */
#pragma once

#include "supervisor/descendants.h"

struct linger {
        ino_t input;   /* the worker's own standard input, which makes no process a filter */
        bool last;     /* all that is left will be killed, so other writers are waited for too */
        bool flushing; /* those others have been killed, so that the filters see the end of their input */
        uint64_t activity, last_activity;
        uint64_t last_move, longest_pause; /* of the changes in `activity` */
};

/* Looks at the processes once. Returns when to look again, or 0 if nothing is on its way. */
uint64_t linger_look(struct linger *linger, struct lineage lineage);
