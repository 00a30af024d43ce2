/* Telling the caller what was used and refused. Any thread may call these. */
#pragma once

#include "base/error.h"

int tally_open(int fd, cloche_error *error);

void tally_used(const char *kind, const char *name);

/* The caller gets `line` the first time only, since clients retry. */
void tally_refused(const char *kind, const char *name, const char *line);

/* For a request that was granted. The caller gets each line once, and the record none. */
void tally_failed(const char *line);

void tally_delivered(void);

void notify_caller(const char *line);
