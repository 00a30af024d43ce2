/* The index of a checkout, opened once for a plan. */
#pragma once

#include <sys/types.h>

#include "plan/git/index_file.h"
#include "plan/planner.h"

struct git_index {
        const char *checkout;
        const char *repository; /* canonical: where the objects are; NULL if the .git leads nowhere */
        uid_t owner;
        size_t hash_size;
        /* The repository belongs to this checkout. A worker could also point .git at a repository that it
         * cannot read, and learn from the masks what that index lists. */
        bool is_own;
        bool unreadable;
        bool is_settled; /* a mask over tracked content has been dealt with */
        struct index_file *file;
        git_entry_list merged; /* in place of `file`, if the index is split in two */
};

/* Every entry of any index file; false if it is damaged. The other half of a split one is looked for in the
 * `directories`, which end with NULL. */
bool git_index_read(struct arena *arena, const char *path, const char *const *directories, size_t hash_size,
                    git_entry_list *entries);

/* Whether the index in this git directory may be split. The index itself says so only after its last
 * entry. */
bool git_index_may_be_split(struct arena *arena, const char *directory);

/* The index of the nearest checkout that holds this canonical path strictly below its top, or NULL. */
struct git_index *git_index_above(struct planner *planner, const char *path);

/* The first entry whose name starts with `prefix`, or NULL. It lasts until the next call. */
const struct git_entry *git_index_find(struct git_index *index, const char *prefix);

/* Every entry. If the index turns out to be damaged, it is `unreadable` from then on. */
git_entry_list git_index_entries(struct git_index *index);

/* Whether it lists anything at or below this canonical path, or a sparse directory above it. */
bool git_index_lists(struct arena *arena, struct git_index *index, const char *path);
