/* What --stage changes in a plan: the workspace and its repository become layers, in every grant that shows
 * them. Without that option these steps do nothing. */
#pragma once

#include "plan/planner.h"

/* Puts a canonical directory under a layer, or refuses one that the kernel cannot. */
int stage_directory(struct planner *planner, const char *directory, cloche_error *error);

/* Adds a path that need not exist to a list of `view->stage`, if it lies in the stage, and says whether. */
bool stage_note(struct view *view, string_list *list, const char *path);

/* For a mask: if nothing is at `path`, the worker will not see what the host puts there later. */
void stage_veil_if_missing(struct view *view, const char *path);

/* After the masks, and before the view is fitted to an image. */
void fit_view_to_stage(struct planner *planner);

/* Once the view is finished. */
void settle_stage(struct planner *planner);

/* An earlier worker may have made the program or mended it, which only the supervisor finds out. */
void leave_program_to_stage(struct planner *planner);
