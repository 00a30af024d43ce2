/* The change of one file or link, in git's format for patches. */
#pragma once

#include "base/file.h"
#include "review/output.h"
#include "review/review.h"

/* Git's own limit for a whole patch is 1 GiB. */
#define LARGEST_SHOWN (512 * MIB)

struct tally {
        size_t added, removed; /* lines */
        bool is_binary;
};

/* Whether the change has a file or a link on either side, and its content can be printed. */
bool has_patch(const struct change *change);
bool is_too_large(const struct change *change);

/* Without an `output`, it only counts. */
int patch_change(struct overlay *overlay, const struct change *change, struct output *output,
                 struct tally *tally, cloche_error *error);

/* One of the three that git knows, or 0 for anything else. */
mode_t git_mode(mode_t mode);
