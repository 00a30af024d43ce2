/* What the steps of planning work on. It ends with plan_resolve, and only its plan remains. */
#pragma once

#include "plan/git/git.h"
#include "plan/plan.h"
#include "plan/trace.h"
#include "plan/view/view.h"
#include "store/find.h"

/* What a plan needs besides the spec. Finding these takes a lock or a back end, so the caller supplies
 * them. */
struct premises {
        const cloche_secrets *secrets; /* may be NULL; only their files matter */
        const struct found_image *image;
        const struct trace *trace; /* in which to note the view; NULL unless a sandbox is about to start */
        const char *mount_table;   /* the host's, or NULL to have it read */
        bool uses_engine;
        bool is_preview; /* nothing will be launched */
};

/* A path of the user's that leads through a link which a worker could have made. */
struct linked_path {
        const char *spelled, *link, *target;
        bool writable;
};

struct planner {
        const cloche_spec *spec;
        const struct premises *premises;
        struct plan *plan;
        struct arena *arena; /* the plan's */

        string_list search_path;              /* the default PATH, before /usr/bin:/bin */
        const char *tool_path;                /* `search_path` as text, with a final colon */
        LIST(struct variable) tool_variables; /* defaults, like PATH */

        const char *home;       /* the caller's, canonical; NULL without one or without a sandbox */
        string_list changeable; /* where a worker could plant a link; see links.c */
        LIST(struct linked_path) linked_paths;
        const char *ssh_settings; /* to add to the system's, or NULL */
        struct view view;
        struct git_state git;
};

int check_spec_is_whole(const cloche_spec *spec, cloche_error *error);

/* Masks or filters a path that the user could lift by naming it, and notes it for the hint. `content` is
 * NULL for a mask. */
void hide_by_default(struct planner *planner, const char *path, const char *content);

/* As plan_host_path, in the view so far. */
const char *planner_host_path(struct planner *planner, const char *path);
