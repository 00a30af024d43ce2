/* The other names of what is masked or filtered get the same cover. */
#pragma once

#include "plan/planner.h"

/* hard_links.c. The grants are searched only if a covered file has a name that is not covered, and the result
 * says whether they were. The search gives up once `end` is readable, which may be -1. */
bool cover_hard_links(struct planner *planner, int end);

/* host_mounts.c. For the places where the host has mounted a covered file or folder again. */
void cover_bind_mounts(struct planner *planner);

static inline bool hides(const struct cover *cover)
{
        return cover->kind != COVER_READ_ONLY;
}

/* Gives `twin` the cover, unless the user has named it or no grant shows it. */
void cover_twin(struct planner *planner, const struct cover *cover, const char *twin);
