/* Judges one file of a running sandbox with the steps that judged it, or would have, when the plan was made.
 */
#pragma once

#include "plan/git/git.h"
#include "plan/plan.h"
#include "plan/view/twins.h"

struct judgement {
        const char *content; /* what the worker is to read: "" for a mask, or NULL for the file itself */
        watched_list named;  /* the other files that it names, such as a config's includes */
};

/* `canonical` is where the file's path leads. A failure is remembered in the arena. */
struct judgement judge_again(const struct plan *plan, struct arena *arena, const struct watched_file *file,
                             const char *canonical);

struct obeyed {
        string_list paths;        /* canonical; they are to be read-only */
        reserved_list reserved;   /* the same, and those that are missing */
        string_list hook_folders; /* a new link in one would add to those */
        watched_list files;       /* the configs, and what they name */
};

/* Finds what git takes commands from in these checkouts. Fails if the worker could replace a link on the way.
 */
int find_obeyed_again(const struct plan *plan, struct arena *arena, const string_list *checkouts,
                      struct obeyed *obeyed, cloche_error *error);

/* Creates what is missing, as reserve_path does. Returns the paths that are to be read-only for it. */
string_list reserve_again(const struct plan *plan, struct arena *arena, const struct reserved *reserved);

struct git_standing {
        bool is_at_work; /* a command has locked the index, and may be changing files */
        bool is_tracked; /* by the index as it was after that look */
};

/* Of a path in the innermost guarded checkout. A nearer one could be the worker's. */
struct git_standing standing_in_git(const struct plan *plan, struct arena *arena, const char *path);

/* The repositories that track what one of the watchlist's masks hides, unless --read names them. */
string_list repositories_to_hide(const struct plan *plan, struct arena *arena, const struct mask *mask);

struct twin_search {
        cover_list late; /* the paths, kinds and contents of the covers that have come since the plan */
        bool for_links, for_mounts;
        struct search_pause pause;
        bool has_walked; /* it is set if a covered file had a name without a cover */
};

/* The covers that the other names of the covered files would get now. */
cover_list find_twins_again(const struct plan *plan, struct arena *arena, struct twin_search *search);

/* Whether the plan masks or filters this very path. */
bool plan_hides(const struct plan *plan, const char *canonical);
