/* What cloche-image tells the library; see store/loader.h. */
#pragma once

#include "base/json.h"

/* Takes over `report`. */
int report_send(json_t *report, cloche_error *error);

struct progress {
        const char *step;
        uint64_t total, reported_at;
};

/* Reports no more often than an eye can follow. */
int report_progress(struct progress *progress, uint64_t done, cloche_error *error);
