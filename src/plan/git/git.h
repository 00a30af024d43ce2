/* The steps of a plan that guard git's repositories, and what they remember. Paths are canonical. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/arena.h"
#include "plan/view/watchlist.h"

struct planner;

/* What config files name, as they spell it. A relative path starts at each checkout to which they apply. */
struct git_named {
        string_list credentials, hooks;
};

struct git_state {
        LIST(struct git_index *) indexes;
        struct git_named named_by_caller; /* in the caller's and the system's config */
        string_list checkouts;            /* that are guarded */
        string_list obeyed;     /* hooks and included configs that no worker may change, as git spells them */
        reserved_list reserved; /* what late steps leave to the lookout, as git spells it */
        string_list nested;     /* directories in the workspace that have a .git */
        string_list worktrees;  /* linked worktrees' folders in repositories that the worker can write */
        string_list writable;   /* repositories that no guard keeps the worker from writing */
        size_t first_mask;      /* the number of covers before those of --mask */
        bool has_filled_in_file; /* a tracked one that has been given a secret, and so gets a cover */
};

/* After the grants: guards the repository of each granted directory. */
int protect_git(struct planner *planner, cloche_error *error);

/* Right after the covers of --mask: hides each repository that holds what they hide. */
int guard_masked_history(struct planner *planner, cloche_error *error);

/* After all masks: guards the nested checkouts, those around a grant, and the worktrees that stay out of
 * sight. */
int finish_git(struct planner *planner, cloche_error *error);

/* After finish_git: does what guard_masked_history does, for a masked path that is missing from the
 * checkout. Such a path has no cover, but git's history may still hold it. Call it for each spelling of
 * each mask, since it also leaves the mask to the lookout. */
int guard_absent_history(struct planner *planner, const struct mask *mask, cloche_error *error);

/* After all covers: git takes a masked or filtered file for a changed one, and `git commit -a` would store it
 * so. Where the worker can commit, this prevents that or refuses the launch. */
int keep_covers_out_of_commits(struct planner *planner, cloche_error *error);

/* Covers a config, a log or a store as protect_git would. It needs no spec, and creates nothing. */
void git_judge_again(struct planner *planner, const struct watched_file *file);

/* A quick look at one of what can be thousands of reflogs. True if it is short and names no URL. */
bool git_log_is_plain(DIR *folder, const struct dirent *entry);

void git_close_indexes(struct git_state *git);

/* Whether git tracks this file, and it either has the tracked content or holds nothing that looks secret. */
bool git_tracks(struct planner *planner, const char *path);

/* Whether it has the tracked content. */
bool git_has_content(struct planner *planner, const char *path);

/* Whether an index lists anything in this directory. A worker may have written that, so it proves nothing. */
bool git_tracks_below(struct planner *planner, const char *directory);
