/* Env files, which hold imported values or secrets. */
#pragma once

#include "base/source.h"
#include "secret/expansion.h"

/* `name` and `value` last until it returns. Its error gets the file and line as a prefix. */
typedef int (*env_visitor)(void *context, const char *name, const char *value, cloche_error *error);

/* Visits each entry in order. `path` is for messages, which never show content. */
int env_parse(struct bytes text, const char *path, env_visitor visit, void *context, cloche_error *error);

/* The two steps of env_file_read. What was loaded holds no NUL. */
int env_file_load(struct arena *arena, const char *path, struct source *source, struct buffer *content,
                  cloche_error *error);
int env_file_visit(struct bytes content, const char *path, env_visitor visit, env_finder find, void *context,
                   cloche_error *error);

/* With `find`, which may be NULL, references to earlier entries are expanded. `source` is filled, in `arena`,
 * before the first visit. */
int env_file_read(struct arena *arena, const char *path, struct source *source, env_visitor visit,
                  env_finder find, void *context, cloche_error *error);
