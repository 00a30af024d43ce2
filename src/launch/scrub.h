/* Redacts the user's strings in a record, and leaves Cloche's own words whole: a secret may be as short as
 * "0". */
#pragma once

#include "base/json.h"
#include "redact/redact.h"

/* As json_text, redacted. */
json_t *scrub_text(const struct matcher *matcher, struct bytes text);

/* A copy of the user's own JSON, with its keys and numbers redacted too. NULL when memory runs out. */
json_t *scrub_foreign(const struct matcher *matcher, json_t *value);

/* In place. Fails only when memory runs out. */
int scrub_document(const struct matcher *matcher, json_t *document);
