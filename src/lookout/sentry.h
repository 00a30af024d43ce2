/* The work of the lookout's thread: which folders and files matter, and what becomes of a file that has
 * changed. */
#pragma once

#include "lookout/changes.h"
#include "lookout/covering.h"
#include "stage/latecomers.h"

struct listed_root {
        const char *root;
        census folders;
};

struct sentry {
        const struct plan *plan;
        struct latecomers *latecomers; /* NULL without a stage */
        struct arena arena;
        struct arena round; /* released whenever the thread waits */
        struct changes changes;
        struct covering covering;

        LIST(struct listed_root) surveys;
        watched_list files;   /* the plan's, and those that a changed config has named */
        json_t *numbers;      /* the place of each in `files`, by its path with a canonical folder */
        json_t *ways;         /* as keys, the folders that lead to those */
        json_t *undecided;    /* as keys, the paths that a stage could not hide yet */
        cloche_error failure; /* the first, if it has a status */
};

/* `channel` and `end` stay the caller's. */
void sentry_open(struct sentry *sentry, const struct plan *plan, struct latecomers *latecomers, int channel,
                 int end);
void sentry_release(struct sentry *sentry);

/* Sets the watches, and judges what has changed since the plan was made. */
void sentry_begin(struct sentry *sentry);

/* Judges what the kernel has reported, and with `polls` what it does not watch. Returns whether there is any
 * of the latter. */
bool sentry_look(struct sentry *sentry, bool polls);

/* Fails if anything in this round has. */
int sentry_end_round(struct sentry *sentry, cloche_error *error);
