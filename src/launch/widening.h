/* Larger pipes for a busy stream, which then switches less often between its two sides.
 *
 * Pipes count against a quota of the user's, and once that is used up every new pipe of theirs is tiny. So
 * only a few streams of a user are widened at a time, whichever processes they are in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct widening {
        size_t passed;
        bool is_wide;
        int permit;
        int borrowed_size; /* to go back to; 0 if that pipe was left alone */
};

/* Counts `size` bytes that went through the pipe `own`, and through the pipe `borrowed` unless that is -1. */
void widening_count(struct widening *widening, size_t size, int own, int borrowed);

/* Gives the pipes their usual size again, if what they hold allows it. Either may be -1. */
void widening_end(struct widening *widening, int own, int borrowed);

/* Returns the size that the pipe had, or 0 if it has not grown. */
int grow_pipe(int pipe, int size);

enum {
        USUAL_PIPE_SIZE = 64 * 1024,
};
