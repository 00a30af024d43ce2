/* The options of a batch, for the command's parser and help. */
#pragma once

#include "spec/settings.h"

/* The shared options that a batch passes on to each of its jobs. */
#define GROUPS_OF_JOBS \
        (GROUP_ENVIRONMENT | GROUP_SANDBOX | GROUP_NETWORK | GROUP_EXEC | GROUP_LIMITS | GROUP_OUTPUT)

extern const struct setting batch_options[];
