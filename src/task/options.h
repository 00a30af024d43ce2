/* The options of `dataset` and `attempt`. The first ROLE_COUNT of each name its roles. */
#pragma once

#include "spec/settings.h"

enum {
        ROLE_COUNT = 2,
};

extern const struct setting dataset_options[], attempt_options[];
