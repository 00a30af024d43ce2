/* The covers that the lookout adds while the sandbox runs; see broker/lookout.h. They hold for a path. A
 * process has one set of them. */
#pragma once

#include "plan/view/rule.h"

/* Waits for the next one, and puts it in force. */
int late_places_hear(int lookout, cloche_error *error);

bool has_late_places(void);

/* The results of these stay valid, and may be NULL. */

/* The mask or filter that is `path` or lies above it. */
const struct rule *late_mask_holding(const char *path);

/* The read-only one that is `path` or lies above it. */
const struct rule *late_read_only_place(const char *path);

/* The first mask or filter that is `path` or lies below it, or else the first such read-only one. */
const struct rule *first_late_place_in(const char *path);
