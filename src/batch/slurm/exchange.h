/* Where a submitter and its chunks meet: DIR/exchange/RUN, where RUN is also the name of their
 * arrays. Each file appears in one step, and its reader removes it.
 *
 *      CHUNK.key        the chunk's public key
 *      CHUNK.box        the submitter's answer, sealed to that key
 *      CHUNK.N.result   the result of the chunk's Nth job
 *      CHUNK.log        what the chunk itself has to complain of */
#pragma once

#include "base/clock.h"
#include "batch/ledger.h"

/* How long Slurm may take to end a chunk; its KillWait is 30 s by default. */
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

typedef int (*exchange_visitor)(void *context, uint64_t chunk, struct bytes content, cloche_error *error);

/* Visits and then removes each file whose name ends so. Returns how many there were. */
int exchange_collect(const struct exchange *exchange, const char *suffix, exchange_visitor visit,
                     void *context, cloche_error *error);

/* How the names of this directory's runs start. */
const char *exchange_run_prefix(struct arena *arena, const struct directory *directory);
