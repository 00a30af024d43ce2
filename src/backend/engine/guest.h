/* The supervisor, when an engine has started it as PID 1. */
#pragma once

#include "base/error.h"

/* Returns only if it did not get as far as the channel, and so cannot report. */
int guest_supervise(bool in_container, cloche_error *error);
