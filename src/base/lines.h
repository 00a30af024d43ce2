/* Reads a file of any size line by line. */
#pragma once

#include "base/buffer.h"

struct lines {
        int fd;
        bool is_stream;   /* read from where it stands, and not from its start */
        const char *name; /* for messages */
        size_t limit;     /* of one line */
        size_t number;    /* of the last line that was given */
        uint64_t offset;  /* of the next one */
        struct buffer ahead;
        size_t used;
        bool ended; /* a terminal says so only once */
};

#define scoped_lines scoped(lines_release)

/* Returns 1 and a line with its line end, which lasts until the next call, or 0 at the end. */
int lines_next(struct lines *lines, struct bytes *line, cloche_error *error);

/* The same, but gives all the whole lines that have come so far. */
int lines_next_run(struct lines *lines, struct bytes *run, cloche_error *error);
void lines_release(struct lines *lines);
