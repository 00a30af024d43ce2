/* The objects that a stage's refs and index need and the host lacks. No file of the stage is copied: an
 * object is read by its name, checked against that, and written anew. So a worker cannot forge one, and what
 * it committed and then dropped stays behind. */
#pragma once

#include "review/review.h"
#include "review/writer.h"

/* Starts libgit2, which takes milliseconds, at its first use. */
int start_libgit2(cloche_error *error);

/* Fills the history's objects, each after those that it needs; or else its `hold`. */
int objects_gather(struct review *review, struct history *history, cloche_error *error);

int objects_write(const struct review *review, const struct history *history, cloche_error *error);

/* In the history's object area. */
const char *loose_path(struct arena *arena, const struct history *history, const struct object *object);

/* Appends a zlib stream. */
int deflate_bytes(struct bytes plain, struct buffer *packed, cloche_error *error);
