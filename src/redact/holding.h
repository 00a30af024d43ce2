/* What a tracker's unfinished matches hold back, and how much of that a pause in the stream releases. */
#pragma once

#include "redact/tracker.h"

/* Before this, no more will be hidden. */
uint64_t held_from(const struct tracker *tracker);

struct release {
        uint64_t end;      /* up to which the stream is passed on; 0 for nothing */
        struct run hidden; /* what is too much of a form to show; may be empty */
};

struct release release_after_pause(const struct tracker *tracker, bool interactive);
