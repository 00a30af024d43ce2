/* The search for all that a program needs in order to run, which the files of this folder share. */
#pragma once

#include "plan/planner.h"

struct search {
        struct planner *planner;
        struct arena *arena;
        string_list roots;        /* those that were examined already */
        string_list interpreters; /* the directories in which `env` is to find them */
        const char *program;      /* canonical: the one that is being examined */
        string_list needed;       /* programs that an installation runs, still to be examined */
        int depth;
        bool is_program; /* the launch's program is being examined, and not a --tool */
};

void set_tool_variable(struct search *search, const char *name, const char *value);

/* What exists of these patterns, which are separated by spaces. */
string_list find_below(struct arena *arena, const char *root, const char *patterns);

int show_for_tool(struct search *search, struct grant grant, cloche_error *error);

/* `parts` are patterns. An installation in a workspace is a worker's to change, so a part that leads out of
 * it is left out. */
int show_parts(struct search *search, const char *root, const char *parts, cloche_error *error);

/* Whether many programs and the user's own files live there side by side. */
bool is_shared_prefix(struct arena *arena, const char *root);

/* layouts.c: shows the installation around `program`, if its files tell of a known kind. */
int examine_root(struct search *search, const char *program, cloche_error *error);

/* prefixes.c: shows what the program's canonical path and its run paths tell of. */
int examine_surroundings(struct search *search, const char *canonical, cloche_error *error);
