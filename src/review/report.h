/* Tells the user about a review. */
#pragma once

#include "review/output.h"
#include "review/review.h"

/* report.c */

/* A change that stays in the stage, with all below it. */
struct omission {
        const char *path;
        enum hold hold;
};

struct omissions {
        LIST(struct omission) named;
        string_list ignored; /* the topmost paths, with a slash after a folder */
        size_t ignored_files;
};

struct omissions find_omissions(const struct review *review);

/* "added", "removed", "modified", or "replaced" by something of another type. */
const char *change_kind(const struct change *change);

/* Without the folders that only come or go with what they hold. */
bool is_listed(const struct change *change);

bool is_unscanned(const struct review *review);
size_t count_commits(const struct history *history);

int report_diff(struct review *review, struct output *output, cloche_error *error);
void report_apply(struct review *review, struct output *output);

/* report_json.c. An apply has no lines to count, as the host's files have gone. */
int report_json(struct review *review, bool counts_lines, struct output *output, cloche_error *error);
