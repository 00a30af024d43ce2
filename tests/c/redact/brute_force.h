/* Works out what redaction must give, by searching each view of a text for each pattern. */
#pragma once

#include "redact/matcher.h"

enum {
        LONGEST_TEXT = 10000,
        TEXT_ROOM = 24 * LONGEST_TEXT,
};

struct trial {
        const struct matcher *matcher;
        struct bytes secrets[4], text;
        size_t secret_count;
        bool starts_write[TEXT_ROOM], hidden[TEXT_ROOM];
        bool in_column[TEXT_ROOM], ends_column[TEXT_ROOM]; /* colour is neither */
};

void expect(struct trial *trial, uint64_t limit, struct buffer *output);
