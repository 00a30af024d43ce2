/* Whom the caller's git would name in a commit in the workspace. */
#pragma once

#include "plan/planner.h"

struct git_person {
        const char *name, *email; /* each NULL if no config has it */
};

struct git_people {
        struct git_person author, committer;
};

struct git_people git_find_people(struct planner *planner);
