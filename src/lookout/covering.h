/* The covers that the lookout has asked for, and the places in the sandbox at which each is due. */
#pragma once

#include <sys/stat.h>

#include "base/json.h"
#include "plan/plan.h"

struct covering {
        const struct plan *plan;
        struct arena *round;
        int channel;       /* not its own */
        bool in_place;     /* the sandbox has the host's paths */
        json_t *files;     /* for each path that has earned a cover, the canonical one of its file */
        json_t *earned;    /* for each such file, the text that each of its paths has earned */
        json_t *texts;     /* what the worker reads, by canonical path */
        json_t *inodes;    /* as keys, the files that have had a cover */
        json_t *read_only; /* as keys, the canonical paths that covering_protect was given */
};

/* A file, and the path under which it was found. */
struct finding {
        const char *path, *canonical;
        const char *match; /* what a glob has matched, if `path` lies in it; else NULL */
        bool is_too_deep;  /* it is a folder in which a name could make a path too long */
        const char *inode; /* see inode_key */
};

const char *inode_key(struct arena *arena, const struct stat *status);

/* The paths at which the worker has the host's file. */
string_list covering_targets(const struct covering *covering, const struct finding *finding);

/* `content` is as in a judgement. For a file that is gone it is NULL, and the finding has only its `path`. */
int covering_set(struct covering *covering, const struct finding *finding, const char *content,
                 cloche_error *error);

/* The same for what a file has earned as another name of a covered one. */
int covering_set_twin(struct covering *covering, const char *canonical, const char *content,
                      cloche_error *error);

/* Makes a file or folder read-only until the sandbox ends. */
int covering_protect(struct covering *covering, const char *canonical, cloche_error *error);
bool covering_protects(const struct covering *covering, const char *canonical);

void covering_release(struct covering *covering);
