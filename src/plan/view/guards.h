/* What a sandbox hides or holds read-only without being asked. */
#pragma once

#include "plan/planner.h"
#include "plan/view/stand_ins.h"

/* links.c judges "planted" links: those in the workspace or in a writable grant, where a worker or a pull
 * request could have put them. */

/* Whether a worker could have written this path, whose parent is canonical. */
bool may_be_planted(struct planner *planner, const char *path);

/* The first planted link that the last view_show or view_locate went through, or NULL. */
const char *planted_link(struct planner *planner);

/* Notes for check_links_lift_nothing that a planted link or file leads a tool to this canonical path. */
void note_planted_way(struct planner *planner, const char *planted, const char *target);

/* Refuses a grant if a planted link leads it out of the link's workspace or grant. Otherwise sets the
 * grant's `within` and `by_link`. */
int judge_links(struct planner *planner, struct grant *grant, cloche_error *error);

/* The same for the folders that Cloche itself will write for this launch. */
int judge_destinations(struct planner *planner, cloche_error *error);

/* Refuses a file that gave the launch its settings or secrets, if a planted link led out of its workspace
 * or grant, or to something that is masked so far. */
int judge_sources(struct planner *planner, cloche_error *error);

/* Refuses a path that a planted link leads under a mask or into something read-only. All covers must be
 * known. */
int check_links_lift_nothing(struct planner *planner, cloche_error *error);

/* Makes the launch files read-only, so that a worker cannot widen the next launch. */
int protect_launch_files(struct planner *planner, cloche_error *error);

/* Whether a writable grant holds this path, whose parent is canonical. */
bool worker_may_replace(const struct view *view, const char *path);

/* reserve.c. Makes a path read-only unless --write names it. If it is missing and the worker could create it,
 * Cloche does so first: `type` is S_IFDIR or S_IFREG, or 0 to leave it missing. */
void reserve_path(struct view *view, const char *path, mode_t type);

/* Refuses a link on the way to `path`, which git obeys, that the worker could replace. The covers must be
 * complete. */
int check_way_to_obeyed(struct view *view, const char *path, cloche_error *error);

/* home.c */

/* The caller's home as a canonical path, or NULL if there is none. */
const char *find_home(struct planner *planner);

/* Whether this canonical folder holds the home, under any of its names. */
bool holds_home(struct planner *planner, const char *folder);
int mask_home(struct planner *planner, cloche_error *error);

/* own.c. Masks Cloche's own folders. A missing one is created first if a grant would show it later. */
int mask_own_places(struct planner *planner, cloche_error *error);

/* Once the folders have their masks. Notes the view for later launches, and masks the private directories
 * that have come meanwhile; see plan/trace.h. */
int leave_trace(struct planner *planner, cloche_error *error);

/* workspace.c. Adds the default masks. It runs after the masks of folders, so as not to search those. */
int mask_in_workspace(struct planner *planner, cloche_error *error);

/* Masks or filters a regular file, or the one to which a link leads, if its name and content ask for that. */
void judge_by_name(struct planner *planner, const char *entry);

/* Whether the worker may get the filtered text of a file. Root can read what its worker cannot, and must not
 * copy that out for it. The worker counts as `workers_owner` there. */
static inline bool may_copy_out(bool is_public, uid_t owner, uid_t workers_owner)
{
        return is_public || owner == workers_owner || geteuid() != 0;
}

/* The home of this user, or of the caller for NULL. NULL if the file `users` has none. */
const char *home_in_passwd(struct arena *arena, const char *users, const char *user);

/* The caller's name, or NULL if the system's file has none. */
const char *name_in_passwd(struct arena *arena);
