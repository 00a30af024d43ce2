/* The form of a stage's own files. A line gives the format's version. Each record after it is a word, a
 * space, any numbers with a space after each, a text and a NUL. JSON would not do, as a path need not be
 * UTF-8. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define STAGE_FORMAT "1"

/* A file that is missing has no records. */
int records_read(struct arena *arena, const char *path, string_list *records, cloche_error *error);

/* Takes a number or a word, and its space, from the start of a record. */
int64_t record_number(const char **rest);
const char *record_word(struct arena *arena, const char **rest);

#define record_add(records, format, ...) buffer_format(records, format "%c", __VA_ARGS__, '\0')

/* Replaces the file in one step. */
int records_write(const char *path, const struct buffer *records, cloche_error *error);
