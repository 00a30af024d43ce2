/* The other names of what is covered get the same cover. What is only read-only keeps its hard links. */
#pragma once

#include "plan/planner.h"

/* A worker can make a search long, so the caller gets a turn before each folder. */
struct search_pause {
        bool (*goes_on)(void *context);
        void *context;
};

/* hard_links.c. The grants are searched only if a covered file has a name that is not covered, and the result
 * says whether they were. `pause` may be NULL. */
bool cover_hard_links(struct planner *planner, const struct search_pause *pause);

/* bind_mounts.c. For the places where the host has mounted a covered file or folder again. It looks at the
 * covers from number `first` on. */
void cover_bind_mounts(struct planner *planner, size_t first);

static inline bool hides(const struct cover *cover)
{
        return cover->kind != COVER_READ_ONLY;
}

/* Gives `twin` the cover, unless the user has named it or no grant shows it. */
void cover_twin(struct planner *planner, const struct cover *cover, const char *twin);
