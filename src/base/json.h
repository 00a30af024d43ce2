/* Jansson, with Cloche's limits and with errors that quote no content. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

#define scoped_json scoped(json_decref_pointer)
DEFINE_SCOPED(json_t *, json_decref)

/* Refuses duplicate keys and nesting above 128; skips a byte order mark. `flags` are added to Jansson's.
 * `name` and the line start the message. */
int json_parse(struct bytes text, const char *name, size_t flags, json_t **value, cloche_error *error);

/* A NULL `value`, as a failed json_pack gives, counts as being out of memory. */
int json_write(const json_t *value, size_t flags, struct buffer *text, cloche_error *error);

/* With its quotes, and no more escapes than JSON needs. */
int json_write_string(struct bytes string, struct buffer *text, cloche_error *error);

/* As json_write, into a string for free(). */
int json_export(const json_t *value, size_t flags, char **text, cloche_error *error);
