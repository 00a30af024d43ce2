/* The ignore rules of the host's own files. libgit2's would not do: they need a repository, and miss a `!`
 * rule that lifts one of another file. */
#pragma once

#include "base/arena.h"

/* The rules that hold inside one folder. NULL has none. */
struct ignore_scope;

/* Paths are canonical. */
struct ignore_scope *ignore_for_workspace(struct arena *arena, const char *workspace);
struct ignore_scope *ignore_enter(struct arena *arena, struct ignore_scope *parent, const char *folder);

/* For a path directly in the scope's folder; the folder's own fate is the caller's to remember. */
bool ignore_matches(const struct ignore_scope *scope, const char *path, bool is_folder);

/* What git tracks is never ignored. */
bool ignore_is_tracked(const struct ignore_scope *scope, const char *path);
