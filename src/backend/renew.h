/* A fresh view from a copy of a template's. What a worker can change in a view is its directories in memory,
 * /proc and /dev/pts. These are mounted anew, and all else stays as it was copied. */
#pragma once

#include "backend/order.h"

/* Whether renew_view can do that for these mounts. */
bool view_is_renewable(const mount_list *mounts);

/* In a new mount namespace and a new PID namespace. */
int renew_view(const struct order *order, cloche_error *error);

/* Whether the view below `root` still shows what these mounts would if they were made now. The host may have
 * put another file in a source's place, or removed a file and with it the cover on it. */
bool view_is_current(int root, const mount_list *mounts);
