/* Larger pipes for a busy stream, so that its two sides switch less often.
 *
 * Pipes count against a quota for each user, and once that is used up every new pipe of the user's is tiny.
 * So only a few streams of a user are widened at a time, across all processes. */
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
