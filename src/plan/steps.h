/* The steps of plan_resolve, and what they share. */
#pragma once

#include "plan/planner.h"

int check_program_is_named(const cloche_spec *spec, cloche_error *error);

int resolve_profile(struct planner *planner, cloche_error *error);
int resolve_exec_helpers(struct planner *planner, cloche_error *error);
int resolve_state(struct planner *planner, cloche_error *error);
int resolve_inherited(struct planner *planner, cloche_error *error);
void resolve_seeds(struct planner *planner);
int resolve_program(struct planner *planner, cloche_error *error);
int resolve_tools(struct planner *planner, cloche_error *error);
int resolve_environment(struct planner *planner, cloche_error *error);
int resolve_grants(struct planner *planner, cloche_error *error);
int show_network(struct planner *planner, cloche_error *error);
int resolve_masks(struct planner *planner, cloche_error *error);
void mask_backups(struct planner *planner); /* those that lie beside a masked or filtered file */

/* machine.c: the first comes after the grants, and the second when the view is finished. */
int complete_system(struct planner *planner, cloche_error *error);
void provide_stand_ins(struct planner *planner);

/* After the other grants, so that git's guards leave the worker's own home alone. */
void show_state(struct planner *planner);

/* After the covers of --mask. */
void hide_state(struct planner *planner);

/* A part of complete_system. */
void show_capacity(struct planner *planner);

/* For an image: after the grants and masks, and before the view is finished. */
int fit_view_to_image(struct planner *planner, cloche_error *error);

/* For an image: last, since it needs the worker's PATH and view. */
int find_program_in_view(struct planner *planner, cloche_error *error);

/* settle.c: these give the plan its own copy of what the spec and the image say. */
int settle_network(struct planner *planner, cloche_error *error);
void settle_image(struct planner *planner);
void settle_command(struct planner *planner);
void settle_sandbox(struct planner *planner);

/* A walk over the matches of a mask's glob. */
struct glob_walk {
        struct planner *planner;
        const char *(*locate)(struct glob_walk *walk, const char *directory); /* on the host, or NULL */
        void (*found)(struct glob_walk *walk, const char *path);              /* it need not exist */
};

int glob_each(struct glob_walk *walk, const char *directory, const char *glob, cloche_error *error);
