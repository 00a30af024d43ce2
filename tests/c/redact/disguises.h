#pragma once

#include "redact/matcher.h"

/* Appends one of the matcher's patterns, or a part of one, as its view may see it. */
void append_disguised(struct buffer *text, const struct matcher *matcher);
