/* The processes below this one, which is a subreaper or PID 1.
 *
 * A process can leave its group, its session and its parent, so none of them tells which command it came
 * from. Each command in a lasting sandbox therefore has a mark that its processes inherit: a soft value for
 * RLIMIT_LOCKS, which Linux stores and never applies. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

typedef LIST(pid_t) pid_list;

/* Some of this process's children, with all that is below them. */
struct lineage {
        uint64_t mark; /* of those children; 0 for all of them */
        pid_t worker;  /* belongs to it whatever its mark; 0 once it has been reaped */
};

#define ALL_DESCENDANTS ((struct lineage){ 0 })

/* Picks the mark of the first command. Later commands count down from it. */
int first_mark(uint64_t *mark, cloche_error *error);

/* Marks the calling process. Sets errno. */
int take_mark(uint64_t mark);

/* Whether this child, which may have ended but is not yet reaped, belongs to the lineage. */
bool lineage_has(struct lineage lineage, pid_t child);

/* Lists parents before their children. Returns how many of them are this process's own children. */
size_t list_descendants(struct arena *arena, struct lineage lineage, pid_list *pids);

/* Returns whether the signal reached a child of this process. */
bool signal_descendants(struct lineage lineage, int signal);

bool has_children(void);

/* Kills and reaps until none is left that may be signalled. */
void end_descendants(void);
