/* Where Cloche may make cgroups.
 *
 * Under systemd a cgroup has one writer: its manager, unless that has delegated it. A user may write to all
 * of the user manager's cgroups, and root to every one, so the right to write proves nothing there. */
#pragma once

#include <stdbool.h>

#define WORKER_CGROUP_PREFIX "cloche-worker-"

/* Opens a cgroup v2 directory in which Cloche may make cgroups, or returns -1. With `may_ask`, a process in a
 * login session first moves to a scope of its own. With `needs_controllers`, the processes in the directory
 * move to a leaf below it, since a cgroup that has processes cannot hand controllers down. */
int delegation_open(bool may_ask, bool needs_controllers);

/* False if delegation_open is sure to fail. It changes nothing, so the caller itself may ask. */
bool delegation_is_possible(void);

/* Hands the controllers that a cgroup has, and that limits need, down to its children. */
void delegation_hand_down(int cgroup);

int open_cgroup(int parent, const char *name);
