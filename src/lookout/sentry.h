/* The work of the lookout's thread: what becomes of a file that has changed. */
#pragma once

#include <time.h>

#include "lookout/changes.h"
#include "lookout/covering.h"
#include "lookout/twins.h"
#include "lookout/vacancies.h"
#include "stage/latecomers.h"

struct listed_root {
        const char *root;
        census folders;
};

struct sentry {
        const struct plan *plan;
        struct latecomers *latecomers; /* NULL without a stage */
        struct vacancies *vacancies;
        struct arena arena;
        struct arena round; /* released whenever the thread waits */
        struct changes changes;
        struct covering covering;
        struct twins twins;

        LIST(struct listed_root) surveys;
        watched_list files;     /* the plan's, and those that a changed config has named */
        json_t *file_positions; /* the place of each in `files`, by its path with a canonical folder */
        json_t *linked_paths;   /* for each link and each target, the set of judged paths that lead there */
        json_t *masked_links; /* for each that led to a mask at the start, the host's file that it last led to
                               */
        struct timespec start; /* by the clock of files, before any worker ran */

        /* These have only keys. */
        json_t *folders_on_way;   /* those that lead to `files` or along a link, and may be missing */
        json_t *folders_to_watch; /* those of them that exist and have no watch yet */
        json_t *hook_folders;
        json_t *undecided; /* the paths that a stage could not hide yet */

        bool obeyed_may_differ; /* a config, a linked hook or a vacancy has changed */
        bool index_may_differ;
        cloche_error failure; /* the first, if it has a status */
};

struct sentry_setup {
        const struct plan *plan;
        struct latecomers *latecomers;
        struct vacancies *vacancies;
        bool in_place;
        struct timespec start;
        int channel, end; /* they stay the caller's */
};

void sentry_open(struct sentry *sentry, struct sentry_setup setup);
void sentry_release(struct sentry *sentry);

/* Sets the watches, and judges what has changed since the plan was made. */
void sentry_begin(struct sentry *sentry);

/* Judges what the kernel has reported, and with `polls` what it does not watch. */
void sentry_follow_changes(struct sentry *sentry, bool polls);

/* The same, and then searches for twins. Returns whether anything needs polling. */
bool sentry_look(struct sentry *sentry, bool polls);

/* Fails if anything in this round has. */
int sentry_end_round(struct sentry *sentry, cloche_error *error);

/* One round can go through a whole tree, so what each path needs is released at once. */
static inline struct arena begin_inner_round(struct sentry *sentry)
{
        const struct arena outer = sentry->round;

        sentry->round = (struct arena){ 0 };
        return outer;
}

static inline void end_inner_round(struct sentry *sentry, struct arena outer)
{
        outer.exhausted |= sentry->round.exhausted;
        outer.trouble = outer.trouble ?: sentry->round.trouble;
        arena_release(&sentry->round);
        sentry->round = outer;
}

/* Where to report a failure, or NULL after the first. */
static inline cloche_error *first_failure(struct sentry *sentry)
{
        return sentry->failure.status ? NULL : &sentry->failure;
}
