/* A worker's names and text, in forms that can neither steer a terminal nor pass for other lines. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* Control characters but the tab, broken UTF-8 and the marks that reorder text become \xNN. */
void append_harmless(struct buffer *output, struct bytes text);

/* A path with such characters, a quote or a backslash comes in quotes and with escapes, as git writes it. */
const char *quoted_path(struct arena *arena, const char *prefix, const char *path);

/* JSON has only UTF-8, so any other path is quoted. So is one that starts with a quote. */
json_t *path_as_json(struct arena *arena, const char *path);
