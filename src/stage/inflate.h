/* Git compresses what is committed, so a secret in it must be looked for after inflating. */
#pragma once

#include "base/text.h"
#include "cloche.h"

/* Whether a file at this path would be a loose object or a pack. */
bool is_git_storage(const char *path);

/* Writes the objects in such a file to the redactor, as far as they make sense. */
int feed_git_storage(struct bytes content, cloche_redactor *redactor, cloche_error *error);
