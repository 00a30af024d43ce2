/* ${NAME} and ${NAME:-default} in the values of env files. */
#pragma once

#include "base/buffer.h"

/* Stands for the $ of a \$, which starts no reference. A file holds no NUL of its own. */
#define ESCAPED_DOLLAR '\0'

/* The value of an earlier entry, or NULL. */
typedef const char *(*env_finder)(void *context, const char *name);

struct expansion {
        env_finder find;
        void *context;
        size_t room; /* how many more bytes the references may bring in */
};

/* Appends `text` to `value`, with its references replaced. A message quotes none of it. */
int expand(struct expansion *expansion, struct bytes text, struct buffer *value, cloche_error *error);
