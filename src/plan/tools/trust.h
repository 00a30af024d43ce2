/* A worker or a pull request could have planted a link to the program, its #! line, or the names of its
 * libraries. Such a file leads only to what the sandbox shows anyway, or to what the caller has shown trust
 * in. Otherwise it could choose any of the caller's programs to read. */
#pragma once

#include "plan/tools/search.h"

enum {
        MOST_STEPS = 41, /* the kernel follows 40 links */
};

/* One name on the way from a path to its file. */
struct step {
        const char *path;    /* with a canonical folder; NULL if that is missing */
        const char *planted; /* a link on the way to that folder which a worker could have made, or NULL */
        const char *next;    /* where it leads, or NULL if it is no link */
        bool is_passed; /* the link is not trusted, so nothing around it is shown, and the next step decides
                         */
};

struct step take_step(struct search *search, const char *path);

/* Refuses the step if the search's `planter` may not lead there. Then updates `planter` for what follows. */
int judge_step(struct search *search, struct step *step, bool is_first, cloche_error *error);

/* Shows a library, or refuses it in the same way. */
int show_library(struct search *search, const char *path, cloche_error *error);

/* Adds the program that an installation names as its base to `needed`, unless `planter` may not lead there.
 */
int add_base(struct search *search, const char *path, cloche_error *error);
