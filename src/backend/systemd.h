/* What Cloche asks of the systemd that manages the caller's session, through its own tools. */
#pragma once

#include <stdbool.h>

/* Whether systemd manages this host's cgroups, and knows processes by the ids that this one does. */
bool systemd_is_running(void);

/* Whether this unit of the user's has Delegate=yes. Older versions leave no mark on its cgroup. */
bool systemd_has_delegated(const char *unit);

/* Asks for a new delegated scope with this process in it. The move follows a moment later. The scope goes
 * with its last process. */
bool systemd_start_scope(const char *unit);
