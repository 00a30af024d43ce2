/* The refs and the index from which a stage's work on a repository started. Git rewrites these files without
 * changing what they say, so their times cannot tell the worker's changes from the host's. */
#pragma once

#include "stage/refs.h"
#include "stage/staged_index.h"

struct snapshot {
        struct stage *stage;
        struct stage_repository *repository;
        struct overlay *overlay;
        const char *folder; /* git's directory in the overlay */
        ref_list refs;
        /* What the stage's packed-refs still says of a ref that the host has moved since. */
        ref_list outdated;
};

/* False if the repository lies in another layer. */
bool snapshot_locate(struct snapshot *snapshot, struct overlay *overlay, struct stage_repository *repository);

int snapshot_read_refs(struct snapshot *snapshot, cloche_error *error);

/* When a launch begins, and before the stage's `began` moves on; and when it ends. */
int snapshot_begin(struct snapshot *snapshot, cloche_error *error);
int snapshot_end(struct snapshot *snapshot, cloche_error *error);

enum index_side {
        INDEX_OF_HOST,
        INDEX_OF_STAGE, /* only if the upper folder has one */
        INDEX_OF_SNAPSHOT,
};

/* Sorted. False if it cannot be read, or if the snapshot was lost with a killed launch. */
bool snapshot_read_index(struct snapshot *snapshot, enum index_side side, git_entry_list *entries);

/* If the repository `is_applied`, drops the stage's refs and index, so that workers see the host's again. */
int snapshot_finish_applied(struct snapshot *snapshot, cloche_error *error);
