/* Finds the matches in a stream: the sieve names the places where one may start, and the tracker looks there.
 */
#pragma once

#include "redact/sieve.h"
#include "redact/tracker.h"

/* Adds the matches that end in `text` to the tracker's runs. `last` says that the stream ends there. */
int scan(const struct sieve *sieve, struct tracker *tracker, struct bytes text, bool last,
         cloche_error *error);
