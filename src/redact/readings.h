/* Decodes a text byte by byte, and follows it through the reserve's sorted parts. A text may have several
 * readings at once: "%2" is an unfinished escape to one form, and two characters to another. Together they
 * are what a range of patterns is to the automaton. */
#pragma once

#include "redact/key_cache.h"
#include "redact/patterns.h"
#include "redact/reserve.h"

struct reading {
        form_set forms;        /* that write the text so */
        uint32_t first, count; /* the places on the shelf whose keys start with what has been decoded */
        uint16_t bits;         /* of them, which that covers */
        uint8_t pending;       /* the latest bytes that are not decoded yet; in base64, the padding to come */
        uint8_t shelf;
};

struct readings {
        const struct reading *items;
        size_t count;
};

/* Works out readings for one automaton. What it gives lasts until the next call. */
struct reader {
        const struct reserve *reserve; /* NULL if there is none */
        enum view view;
        struct buffer starts, found[2];
        struct key_cache cache;
};

void reader_release(struct reader *reader);

static inline bool reader_is_exhausted(const struct reader *reader)
{
        return reader->starts.exhausted || reader->found[0].exhausted || reader->found[1].exhausted ||
               reader->cache.memory.exhausted;
}

/* Those of the last `size` bytes of `latest`. */
struct readings reader_start(struct reader *reader, window latest, unsigned size);

/* What readings_least_size would tell of those; 0 if there are none. The reader must have a reserve. */
size_t reader_peek(const struct reader *reader, window latest, unsigned size);

/* What the last byte of `latest` makes of those of the text before it. */
struct readings reader_step(struct reader *reader, struct readings before, window latest);

/* Whether the text is a whole form of a part, and whether more bytes may make it one. */
bool readings_match(const struct reader *reader, struct readings readings);
bool readings_go_on(const struct reader *reader, struct readings readings);

/* No part of theirs is shorter. */
size_t readings_least_size(const struct reader *reader, struct readings readings);
