/* Telling the caller what was used, refused and lost. Nothing here waits for the caller. */
#pragma once

#include "base/error.h"
#include "network/host.h"

int tally_open(cloche_error *error);

/* See struct tally. It stays set while there is something left to tell. */
void tally_set_busy(bool busy);

void tally_used(const char *kind, const char *name);

/* The caller gets `line`, unless it is NULL, and the first time only, since clients retry. */
void tally_refused(const char *kind, const char *name, const char *line);

/* For a request that was granted. The caller gets each line once, and the record none. */
void tally_failed(const char *line);

/* For bytes that have not arrived, where the worker can no longer learn of it. That fails the launch if the
 * worker has ended, or is about to. */
void tally_lost(const struct endpoint *target, const char *cause);

/* The sandbox's processes have ended, so that no loss is forgotten any more. */
void tally_begin_finishing(void);

/* Answers the caller's HELPER_FINISH. */
void tally_finish(void);

/* For when the caller's channel has room again. */
void tally_flush(void);
