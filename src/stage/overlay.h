/* Reads a layer without mounting it: each path that the upper folder decides, beside what the host has there.
 */
#pragma once

#include "stage/store.h"

/* The mode is 0 where there is nothing. */
struct facts {
        mode_t mode;
        uid_t owner;
        gid_t group;
        uint32_t links;
        uint64_t inode, size;
        int64_t changed, modified, born;
};

/* What the host had at a path when a worker first changed it. */
struct base {
        bool is_known;
        bool is_lost; /* the host changed it during that launch, so the rest is not what the worker saw */
        bool hid;     /* the pair's `hides`, when the last launch ended */
        mode_t mode;
        uint64_t inode;
        int64_t changed, modified;
        const char *digest; /* of the content, or NULL */
};

struct pair {
        const char *path;
        struct pair *parent; /* NULL at the top */
        mode_t type;         /* of what the worker finds there; 0 for nothing */
        bool is_in_upper;
        bool is_too_deep;
        bool hides;      /* nothing that the host has below it shows through */
        bool is_covered; /* a parent hides it */
        bool is_masked;
        struct facts lower;
        struct base base; /* see bases.h */
        struct leak *leak;
};

struct overlay {
        struct stage *stage;
        const struct stage_layer *layer;
        struct tree upper, lower;
        LIST(struct pair) pairs; /* in the order of path_compare */
};

#define NO_OVERLAY ((struct overlay){ .upper = NO_TREE, .lower = NO_TREE })
#define scoped_overlay scoped(overlay_release)

/* Its memory is the stage's. */
int overlay_open(struct overlay *overlay, struct stage *stage, const struct stage_layer *layer,
                 cloche_error *error);
void overlay_release(struct overlay *overlay);

/* Fills the pairs, at a cost that follows the size of the change. */
int overlay_list(struct overlay *overlay, cloche_error *error);

struct pair *overlay_pair(const struct overlay *overlay, const char *path);

/* Gives the tree in which a worker finds `path`, or NULL if the upper one has removed it. It needs no list.
 */
int overlay_find(struct overlay *overlay, const char *path, struct tree **tree, cloche_error *error);

int facts_of(struct tree *tree, const char *path, struct facts *facts, cloche_error *error);

/* Whether the overlay copied this entry of the upper folder from the lower one. */
bool overlay_copied(struct overlay *overlay, const char *path);

/* The host's path. */
const char *overlay_path(const struct overlay *overlay, const char *path);
