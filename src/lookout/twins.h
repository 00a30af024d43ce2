/* Covers the other names that a masked or filtered file gets while the sandbox runs: the host's hard links,
 * and without namespaces its bind mounts. No worker can make either, so they count in writable folders too.
 *
 * The kernel tells that a file has got a name, but not which. So the plan's search of the grants is repeated.
 */
#pragma once

#include "base/json.h"

struct sentry;

struct twins {
        json_t *inodes;     /* of those that were found, by canonical path; see inode_key */
        int mount_table;    /* it has POLLPRI when the host's mounts change; -1 if the sandbox has its own */
        uint64_t links_due; /* when to search for hard links; NEVER if all are known */
        uint64_t turn_ends; /* during a search: when the other work goes on */
        bool mounts_may_differ;
};

#define NO_TWINS ((struct twins){ .mount_table = -1, .links_due = NEVER })

void twins_begin(struct sentry *sentry);

/* For each canonical path that has changed or has got a cover. */
void twins_note(struct sentry *sentry, const char *path);

/* After events were lost. */
void twins_catch_up(struct sentry *sentry);

/* Searches if that is due. It can take long, so it takes turns with sentry_follow_changes. */
void twins_search(struct sentry *sentry);

void twins_release(struct twins *twins);
