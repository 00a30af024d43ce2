/* What must be judged again if the host changes it while the sandbox runs; see lookout/lookout.h. Paths are
 * the host's. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct mask;

/* A mask with wildcards, split before the first component that has one. `folder` is canonical. */
struct glob {
        const char *folder, *pattern;
};

typedef LIST(struct glob) glob_list;

enum watched_kind {
        WATCHED_BY_NAME, /* for a default mask */
        WATCHED_CONFIG,  /* of a repository */
        WATCHED_CALLERS_CONFIG,
        WATCHED_LOG,    /* FETCH_HEAD or a reflog */
        WATCHED_STORE,  /* of credentials, which a config names */
        WATCHED_ALWAYS, /* masked whatever it holds: a match of a glob, a FIFO, a socket or a backup */
};

struct watched_file {
        const char *path; /* it may have links, and need not exist */
        enum watched_kind kind;
        uid_t owner;           /* of its checkout */
        const char *canonical; /* when the plan was made; NULL if it was missing */
};

typedef LIST(struct watched_file) watched_list;

/* A path that reserve_path is to create if it is missing. */
struct reserved {
        const char *path;
        mode_t type;
};

typedef LIST(struct reserved) reserved_list;

/* A folder in which the default masks apply at any depth. */
struct surveyed {
        const char *root;
        struct bytes census; /* see plan/survey/census.h; it may be empty */
};

struct watchlist {
        LIST(struct surveyed) surveys;
        string_list skipped;     /* the folders that the surveys stayed out of */
        glob_list globs;         /* also for each path of --mask that is missing */
        string_list spared;      /* matches of a glob that the plan has judged otherwise */
        LIST(struct mask) masks; /* those of --mask, canonical as far as they exist */
        watched_list files;
        reserved_list
                own_files;      /* the launch files and the presets' folder, canonical as far as they exist */
        string_list own_places; /* the folders that no worker may see, whether or not a grant holds them */
        string_list lifted;     /* what --read names */
        string_list volumes;    /* their sources */
        string_list written;    /* what --write names */
        string_list seen;       /* sorted: the digests of the copies that need no mask; see in_sight.h */
        string_list checkouts;  /* that are guarded */
        string_list writable_repositories;
        bool has_filled_in_file; /* see struct git_state */
};
