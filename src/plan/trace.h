/* Tells a user's other launches which folders a running sandbox shows, so that none puts its private
 * directory there. No mount could hide that directory afterwards without a gap.
 *
 * A trace is a set of read locks on single bytes of a file that no worker can open. A byte's position stands
 * for a folder, and the locks go with the launch's descriptor, so nothing is written and nothing is left.
 *
 * A sandbox notes its folders and then asks for claims. A launch with a private directory makes its claim and
 * then asks for folders. So of two that start together, at least one sees the other. */
#pragma once

#include "base/arena.h"
#include "plan/view/host_mounts.h"

struct trace {
        int file;        /* -1 on a host that offers none */
        uint32_t number; /* random; it tells this sandbox's locks from those of others */
};

#define NO_TRACE ((struct trace){ .file = -1 })

int trace_open(struct trace *trace, cloche_error *error);

/* When the sandbox's processes have ended. Closing would not do, since the host may have forked. */
void trace_erase(const struct trace *trace);

/* Paths are canonical, and a failure is remembered in the arena. A launch never finds its own trace. */

/* With `follows_folder` it holds wherever the host moves the folder, at the cost of a look-up. */
void trace_shown(const struct trace *trace, struct arena *arena, const char *folder, bool follows_folder);

/* One lock for any number of shown folders in `parent`. All the others there then seem shown too. */
void trace_shown_in(const struct trace *trace, struct arena *arena, const char *parent);

/* Call it before trace_shown for the folders above, which would otherwise seem to show this one. */
void trace_hidden(const struct trace *trace, struct arena *arena, const char *folder);

/* Whether another launch's sandbox would show this folder under any of its names. The folder need not exist.
 * In doubt it would. */
bool trace_finds_shown(const struct trace *trace, struct arena *arena, struct host_mounts *mounts,
                       const char *folder);

/* Says that a private directory of this name is in use, or is about to be. */
void trace_claim(const struct trace *trace, struct arena *arena, const char *name);

/* For NULL, whether there is any. In doubt there is. */
bool trace_finds_claim(const struct trace *trace, const char *name);
