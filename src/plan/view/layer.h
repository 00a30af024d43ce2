/* A writable layer: a directory of the host that a worker seems to change, while the changes are kept
 * elsewhere. Stages and writable images are both made of it. */
#pragma once

#include "base/arena.h"

/* A path in which the layer differs from its directory from the start, whatever the host does there later. */
struct veiled {
        const char *path;    /* in the layer, as "/a/b" */
        const char *content; /* of a file that the worker may change; NULL if nothing is there */
};

struct layer {
        const char *lower; /* the directory, canonical */
        /* The folder that holds the changes in `upper`, beside the kernel's `work`. A plan has none yet:
         * opening a stage takes its lock. */
        const char *folder;
        LIST(struct veiled) veil; /* in the order of path_compare */
};

typedef LIST(struct layer) layer_list;

/* Where a file lies in a layer. */
struct layered {
        unsigned layer;   /* its place in the list, from 1; 0 for a file that lies in none */
        const char *path; /* "" or "/a/b" */
};

/* `path` is a canonical path of the host. */
struct layered layers_locate(const layer_list *layers, const char *path);

/* What --stage needs besides the layers. Paths are canonical, and need not exist. */
struct staging {
        const char *name;         /* NULL for none */
        string_list masked;       /* or filtered */
        string_list guarded;      /* what git runs or obeys */
        string_list repositories; /* git's directories */
        struct bytes census;      /* of the workspace; see plan/survey/census.h */
};
