/* The library's own access to bound secrets. Every function takes NULL as "none". */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/handles.h"
#include "base/source.h"
#include "base/text.h"

enum {
        /* A shorter one may stand in any text by chance. */
        SHORTEST_DISTINCT_SECRET = 8,
};

struct secret {
        const char *name;
        struct bytes value;   /* followed by a NUL */
        const char *file;     /* the canonical path of the regular file that gave it, or NULL */
        struct source source; /* all NULL if it was not read */
};

/* In the order of binding. */
const struct secret *secrets_at(const cloche_secrets *secrets, size_t index);
const struct secret *secrets_find(const cloche_secrets *secrets, const char *name);

/* An entry of a secrets file that is empty, or sets the time zone or the locale, binds nothing. */
bool entry_is_secret(const char *name, const char *value);

/* Those other entries, each as NAME=VALUE. */
const string_list *secrets_plain(const cloche_secrets *secrets);

/* Checks the form of NAME[=SOURCE] without reading the source, and gives the name. */
int secret_binding_name(const char *binding, struct bytes *name, cloche_error *error);
