/* Git's index, as stages need it. */
#pragma once

#include "plan/git/index_file.h"

/* Of the host's repository that has this directory. */
size_t repository_hash_size(struct arena *arena, const char *directory);

/* Where the objects, the config and the branches are, which a linked worktree shares. */
const char *repository_common(struct arena *arena, const char *directory);

/* The host's own, or NULL. */
struct index_file *staged_index_open(struct arena *arena, const char *directory);

/* Whether it has this very path. The index may be NULL. */
bool staged_index_tracks(struct index_file *index, const char *path);

/* By name, and then by the side of a merge. */
int compare_entries(const void *a, const void *b);

/* Whether two runs of entries say the same of their files, whatever times they remember. */
bool entries_agree(const struct git_entry *a, size_t a_count, const struct git_entry *b, size_t b_count);
