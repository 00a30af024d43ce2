/* The search for all that a program needs in order to run, which the files of this folder share. */
#pragma once

#include "plan/planner.h"

struct search {
        struct planner *planner;
        struct arena *arena;
        string_list roots;        /* those that were examined already */
        string_list interpreters; /* the directories in which `env` is to find them */
        const char *program;      /* canonical: the one that is being examined */
        const char *name;         /* by which it was asked for */
        const char *planter; /* the file that has led here, if a worker could have written it; see trust.h */
        string_list needed;  /* programs that an installation runs, still to be examined */
        string_list bases;   /* programs that an installation names as its base, still to be judged */
        int depth;
        bool is_program; /* the launch's program is being examined, and not a --tool */
};

void set_tool_variable(struct search *search, const char *name, const char *value);

/* What exists of these patterns, which are separated by spaces. */
string_list find_below(struct arena *arena, const char *root, const char *patterns);

int show_for_tool(struct search *search, struct grant grant, cloche_error *error);

/* The canonical form of an installation's root, or NULL. */
const char *locate_root(struct search *search, const char *root);

/* An installation in a workspace is a worker's to change. So a part that leads out of the grant's `within` is
 * left out, and one that leads under a mask is refused. */
int show_part(struct search *search, struct grant grant, cloche_error *error);

/* The same for what exists of these patterns. */
int show_parts(struct search *search, const char *root, const char *parts, cloche_error *error);

/* Whether many programs and the user's own files live there side by side. */
bool is_shared_prefix(struct arena *arena, const char *root);

/* layouts.c: shows the installation around `program`, if its files tell of a known kind. */
int examine_root(struct search *search, const char *program, cloche_error *error);

bool is_in_installation(struct arena *arena, const char *program);

/* prefixes.c: a prefix of no known kind counts as the program's own if it is named after a version, or if it
 * holds one of the program's libraries. Otherwise NULL. */
const char *find_own_prefix(struct arena *arena, const char *canonical, const string_list *libraries);

/* prefixes.c: shows what the program's canonical path and its libraries tell of. */
int examine_surroundings(struct search *search, const char *canonical, const string_list *libraries,
                         cloche_error *error);
