/* What a stage changed, and what of that `apply` would bring over. `diff` shows this same review, so the two
 * cannot disagree. It lives as long as the helper does, which therefore releases nothing. */
#pragma once

#include "review/ignore.h"
#include "stage/snapshot.h"

/* Why a change stays in the stage. */
enum hold {
        HOLD_NONE,
        HOLD_IGNORED,
        HOLD_SECRET,
        HOLD_MASKED,
        HOLD_SPECIAL,
        HOLD_TOO_DEEP,
        HOLD_OBEYED,     /* git would run or obey it */
        HOLD_REPOSITORY, /* the worker made, replaced or removed one */
        HOLD_UNSPOKEN,   /* git's bookkeeping, and what is carried as history */
};

struct change {
        struct pair *pair;
        struct change *parent;
        struct facts upper;
        bool has_other_content; /* than the host's file or link */
        bool is_made;           /* by the worker, and the host does not have it yet */
        bool is_wanted;         /* by the paths that the user gave */
        bool is_named;          /* by one of them */
        bool is_chosen;
        bool has_chosen_child, keeps_child, has_unsettled_child;
        bool is_ignored, was_ignored, is_in_named_ignored;
        enum hold hold;
        const char *conflict;   /* why, or NULL */
        const char *git_folder; /* the innermost of the stage's repositories that holds it, or NULL */
        struct ignore_scope *scope;
};

struct area {
        struct overlay overlay;
        LIST(struct change) changes; /* one for each pair */
        struct ignore_scope *scope;
};

struct ref_change {
        const char *name, *old, *new; /* "" for none */
};

struct object {
        unsigned char name[GIT_HASH_LIMIT];
        const char *subject; /* of a commit */
};

/* The work on one repository. */
struct history {
        struct snapshot snapshot;
        const char *shown; /* its directory, from the workspace if it lies there */
        bool has_secret;
        const char *obeyed; /* a hook or config that it changes, or NULL */
        const char *hold;   /* why it stays in the stage, or NULL */
        LIST(struct ref_change) refs;
        const char *stash_log;
        struct facts host_index;
        git_entry_list index; /* the host's, with the stage's changes */
        git_entry_list new_entries;
        size_t index_changes;

        /* See objects.h. */
        struct area *object_area;
        const char *object_folder;
        struct git_odb *staged_objects;
        LIST(struct object) objects;
};

struct conflict {
        const char *path, *reason;
};

struct review {
        struct stage stage;
        struct arena *arena;
        bool is_in_use;
        /* The name under which `apply` prepares a file. It is the same each time, so that a rerun finds
         * leftovers. */
        const char *temporary;
        string_list paths;       /* the user's, from the workspace and sorted */
        LIST(struct area) areas; /* the first is the workspace's */
        LIST(struct history) histories;
        LIST(struct conflict) conflicts;
};

/* review.c. For a stage that was found. The paths end with NULL. */
int review_open(struct review *review, const char *const *paths, cloche_error *error);
int review_make(struct review *review, cloche_error *error);

/* changes.c */
int find_changes(struct review *review, struct area *area, cloche_error *error);

/* holds.c. Parents first. */
enum hold judge_hold(struct review *review, struct area *area, struct change *change);

/* Whether the host's git tracks the file, or one in the folder. */
bool is_tracked(struct review *review, struct area *area, struct change *change);

/* choose.c */
int choose_changes(struct review *review, cloche_error *error);

/* Whether the user's paths take in this one, and whether one of them is it. */
bool review_wants(const struct review *review, const char *path);
bool review_names(const struct review *review, const char *path);

/* history.c */
int find_histories(struct review *review, cloche_error *error);

/* obeyed.c. Sets the history's `obeyed`, once its objects are gathered. */
int find_obeyed_change(struct review *review, struct history *history, cloche_error *error);

/* index_merge.c */
void merge_index(struct review *review, struct history *history);

/* Of the pair, from the workspace if it lies there, and without any secret in it. */
const char *shown_path(const struct review *review, const struct area *area, const struct pair *pair);
const char *from_workspace(const struct review *review, const char *path);

/* The bits of a mode that are carried. */
static inline mode_t permissions_of(mode_t mode)
{
        return mode & (S_ISVTX | ACCESSPERMS);
}

static inline bool is_file_or_link(mode_t mode)
{
        return S_ISREG(mode) || S_ISLNK(mode);
}
