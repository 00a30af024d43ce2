/* Which folders the lookout watches, and which names in them it judges. */
#pragma once

#include "lookout/sentry.h"

/* For struct changes, with the sentry as the context. */
bool folder_matters(void *context, const char *folder);
bool folder_has_reflogs(void *context, const char *folder);
const struct census_folder *folder_as_listed(void *context, const char *folder);

/* Whether the default masks apply there. */
bool is_surveyed(struct sentry *sentry, const char *folder);

/* Says whether the finding's path could earn a cover at all. Sets its `match` and `is_too_deep`, and fills
 * `file`. */
bool classify(struct sentry *sentry, struct finding *finding, struct watched_file *file);
