/* Changes the host's files. No link is followed, and each path is at every moment either old or new. */
#pragma once

#include "stage/overlay.h"

struct writer {
        struct tree *tree;
        const char *temporary; /* the name for what is not in its place yet */
};

/* What is to be at a path. It replaces something of the type `old`, or nothing if that is 0. */
struct novelty {
        mode_t old, mode;
        uid_t owner; /* only root sets these */
        gid_t group;
        int source;                   /* of a file's content, or -1 */
        struct bytes content;         /* otherwise; or a link's text */
        int64_t modified;             /* 0 for now */
        const struct facts *reviewed; /* what the host must still have there, or NULL */
};

int writer_put(const struct writer *writer, const char *path, const struct novelty *novelty,
               cloche_error *error);
int writer_set_mode(const struct writer *writer, const char *path, mode_t mode, cloche_error *error);

/* Fails if the host has changed what it had at the path. */
int writer_check_unchanged(const struct writer *writer, const char *path, const struct facts *before,
                           cloche_error *error);

/* Returns when all that was done to the tree would outlast a loss of power. */
int writer_sync(const struct writer *writer, cloche_error *error);

/* A folder must be empty. What has gone already is no failure. */
int writer_remove(const struct writer *writer, const char *path, cloche_error *error);

/* Makes the folders on the way. Modes and owners follow the folder above, as git's do in a shared repository.
 */
struct git_file {
        bool is_object, is_link;
        int64_t modified;
};
int writer_put_for_git(const struct writer *writer, const char *path, struct bytes content,
                       const struct git_file *file, cloche_error *error);
