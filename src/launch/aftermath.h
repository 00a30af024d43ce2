/* What is left to do when a sandbox's processes have ended, and may take long: closing its stage, and storing
 * its image. It is an errand, since the loop that polls the worker may serve others. */
#pragma once

#include "base/errand.h"
#include "launch/sandbox.h"

struct aftermath {
        struct errands errands; /* opened at the first use, so that other launches pay nothing */
        struct errand errand;
};

#define NO_AFTERMATH ((struct aftermath){ .errands = NO_ERRANDS })

/* Starts one step; only one runs at a time. The first number of `events` then says when to call
 * aftermath_hear. If no thread can be started, the step runs at once and its result is returned. */
int aftermath_begin(struct aftermath *aftermath, struct events events,
                    int (*step)(void *sandbox, cloche_error *error), struct sandbox *sandbox,
                    cloche_error *error);

/* Returns the failure of a step that has come back. */
int aftermath_hear(struct aftermath *aftermath, cloche_error *error);

static inline bool aftermath_is_underway(const struct aftermath *aftermath)
{
        return aftermath->errand.underway;
}

/* Waits for a step that is underway. */
void aftermath_release(struct aftermath *aftermath);
