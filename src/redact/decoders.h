/* Undoes the encodings in which secrets are stored. Each gives `text` itself if there is nothing to undo. */
#pragma once

#include "base/arena.h"

/* Writes up to four bytes, and returns their end. */
char *put_utf8(char *text, uint32_t code);

struct bytes decode_percent(struct arena *arena, struct bytes text);

/* Undoes JSON's escapes. Jansson cannot be used: it leaves copies unwiped, and refuses a file with a
 * comment. */
struct bytes decode_backslashes(struct arena *arena, struct bytes text);

/* As between single quotes in YAML and SQL. */
struct bytes decode_doubled_quotes(struct arena *arena, struct bytes text);

/* Decodes only if the result is ASCII text. A random token that merely looks like base64 gives none. */
struct bytes decode_base64(struct arena *arena, struct bytes text);
