/* Tells the host's files from the worker's own. It goes by scope.h, and by what has happened since the start.
 */
#pragma once

#include "lookout/sentry.h"

/* Whether the worker cannot write there. */
bool only_host_writes(struct sentry *sentry, const char *path);

/* Whether that is so, or the path is a link that led to a mask at the start. */
bool is_hosts_name(struct sentry *sentry, const char *path);

/* Whether that holds for the finding's path, and the worker has not written the file to which it leads. */
bool is_hosts_file(struct sentry *sentry, const struct finding *finding);
