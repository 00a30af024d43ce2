/* Redacts JSON after decoding it. What holds no secret stays as it was written, so no number is rounded. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "redact/redact.h"

struct filter {
        const struct matcher *all;       /* NULL when there is nothing to hide */
        const struct matcher *long_only; /* without the secrets that any number may hold by chance */
        struct matcher *owned[2];
};

/* Hides the secrets and the imported values. `all` is their matcher, or NULL to build it. */
int filter_start(struct filter *filter, const cloche_secrets *secrets, const string_list *imports,
                 const struct matcher *all, cloche_error *error);
void filter_release(struct filter *filter);

enum filter_mode {
        FILTER_VALUE,
        FILTER_ANSWER, /* the protocol's own keys and the id stay */
};

/* Appends `text`, of which `value` is the parsed form, redacted. */
int filter_json(const struct filter *filter, enum filter_mode mode, struct bytes text, json_t *value,
                struct buffer *output, cloche_error *error);
