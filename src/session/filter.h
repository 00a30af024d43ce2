/* Redacts JSON after decoding it. What holds no secret stays as it was written, so no number is rounded. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "redact/redact.h"

struct filter {
        const struct matcher *all;       /* NULL when there is nothing to hide */
        const struct matcher *long_only; /* without the secrets that any number may hold by chance */
        struct matcher *owned[2];
        bool has_guesses;
        bool has_brackets; /* a secret may be a whole object or array */
};

#define NO_FILTER ((struct filter){ 0 })

/* Hides the secrets and the imported values. `all` is their matcher, or NULL to build it. */
int filter_start(struct filter *filter, const cloche_secrets *secrets, const guess_list *imports,
                 const struct matcher *all, cloche_error *error);
void filter_release(struct filter *filter);

/* Appends `text`, of which `answer` is the parsed form, redacted but for the protocol's own keys and the id.
 */
int filter_answer(const struct filter *filter, struct bytes text, json_t *answer, struct buffer *output,
                  cloche_error *error);

/* Parses any JSON, to check it or to filter its text. Large integers come out rounded. */
int json_parse_any(struct bytes text, const char *name, json_t **value, cloche_error *error);

/* Parses `text`, redacted. An integer beyond 64 bits with a sign becomes a string, which keeps its digits. */
int filter_parse(const struct filter *filter, struct bytes text, const char *name, json_t **value,
                 cloche_error *error);
