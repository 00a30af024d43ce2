/* The steps of plan_resolve, and what they share. */
#pragma once

#include "plan/plan.h"

int check_spec_is_whole(const cloche_spec *spec, cloche_error *error);
int check_program_is_named(const cloche_spec *spec, cloche_error *error);

int resolve_profile(struct plan *plan, cloche_error *error);
int resolve_exec_helpers(struct plan *plan, cloche_error *error);
int resolve_program(struct plan *plan, cloche_error *error);
int resolve_tools(struct plan *plan, cloche_error *error);
int resolve_environment(struct plan *plan, cloche_error *error);
int resolve_grants(struct plan *plan, cloche_error *error);
int show_network(struct plan *plan, cloche_error *error);
int resolve_masks(struct plan *plan, cloche_error *error);

/* Looks a bare name up in the caller's PATH, as a shell would. The error's status is 126 or 127. */
int find_program(struct arena *arena, const char *name, const char *folder, const char **path,
                 cloche_error *error);

/* The same for a bare name and any list of directories, with colons between them. */
int find_program_in(struct arena *arena, const char *directories, const char *name, const char **path,
                    cloche_error *error);

/* A walk over the matches of a mask's glob. */
struct glob_walk {
        struct plan *plan;
        const char *(*locate)(struct glob_walk *walk, const char *directory); /* on the host, or NULL */
        void (*found)(struct glob_walk *walk, const char *path);              /* it need not exist */
};

int glob_each(struct glob_walk *walk, const char *directory, const char *glob, cloche_error *error);
