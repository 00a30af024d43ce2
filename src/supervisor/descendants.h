/* All processes below this one, which is a subreaper. For PID 1 (`is_init`) that is everything in its
 * namespace. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

typedef LIST(pid_t) pid_list;
typedef void (*status_visitor)(void *context, pid_t pid, int status);

/* Parents before their children. Returns how many of them are this process's own children. */
size_t list_descendants(struct arena *arena, pid_list *pids);

/* Whether it reached a child of this process. */
bool signal_descendants(bool is_init, int signal);

/* Collects the children that have ended or stopped, without waiting. Returns whether any are left. */
bool reap_children(status_visitor visit, void *context);

/* Kills and reaps until none is left that may be signalled. `visit` may be NULL. */
void end_descendants(bool is_init, status_visitor visit, void *context);
