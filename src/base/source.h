/* A file that the user named. It is read before its path is judged, and a worker could swap a link in
 * between. So whatever reads it notes which file it really opened. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

struct source {
        const char *spelled; /* absolute */
        const char *opened;  /* its path by /proc/self/fd, or "pipe:[N]"; NULL if it was not read */
        bool is_file;        /* a regular one, which `opened` still led to */
};

typedef LIST(struct source) source_list;

/* For `fd`, which was opened as `path`. */
int source_note(struct arena *arena, const char *path, int fd, struct source *source, cloche_error *error);

/* As read_file, with that note. */
int source_read(struct arena *arena, const char *path, size_t limit, struct buffer *content,
                struct source *source, cloche_error *error);

struct source source_copy(struct arena *arena, struct source source);

/* Whether `path` names one of the process's own descriptors, which no worker can swap. */
bool names_descriptor(const char *path);
