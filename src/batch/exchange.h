/* Where a submitter and its Slurm tasks meet: DIR/exchange/RUN, where RUN is also the name of their Slurm
 * jobs. Each file appears in one step, and its reader removes it.
 *
 *      TASK.key        the task's public key
 *      TASK.box        the submitter's answer, sealed to that key
 *      TASK.N.result   the result of the task's Nth job
 *      TASK.log        what the task itself has to complain of */
#pragma once

#include "base/clock.h"
#include "batch/batch.h"

/* How long Slurm may take to end a task; its KillWait is 30 s by default. */
#define ENDING_PATIENCE (60 * SECOND)

struct exchange {
        const char *path;
        int fd;
};

/* Makes the folder of a new run. */
int exchange_create(struct exchange *exchange, struct arena *arena, const struct directory *directory,
                    cloche_error *error);

/* A sealed box authenticates nobody, so this refuses a folder that others can enter. */
int exchange_open(struct exchange *exchange, cloche_error *error);
void exchange_remove(struct exchange *exchange);

int exchange_put(const struct exchange *exchange, const char *name, struct bytes content,
                 cloche_error *error);
int exchange_get(const struct exchange *exchange, const char *name, struct buffer *content,
                 cloche_error *error);

typedef int (*exchange_visitor)(void *context, uint64_t task, struct bytes content, cloche_error *error);

/* Visits and then removes each file whose name ends so. Returns how many there were. */
int exchange_collect(const struct exchange *exchange, const char *suffix, exchange_visitor visit,
                     void *context, cloche_error *error);

/* Ends the tasks that a killed submitter has left behind, and adds what they finished to the results. */
int exchange_recover(cloche_batch *batch, cloche_error *error);
