/* The reserve holds the "spare" parts: those whose forms there is no room for, as with a secret of many
 * thousand lines. It keeps each part once, as it is. The stream is decoded instead (readings.h). */
#pragma once

#include "redact/keys.h"
#include "redact/patterns.h"
#include "redact/spellings.h"

/* Spare parts in the order of their keys. The first shelf has them all, whole. A part takes four bytes on a
 * further shelf for each different key that it has. */
struct shelf {
        struct buffer indexes; /* among the reserve's items; the first shelf needs none */
        uint32_t count;
        uint16_t shortest;  /* key */
        unsigned kinds;     /* one bit for each that gives these keys */
        enum key_kind kind; /* one of them */
        form_set forms;     /* that spell these keys */
};

enum {
        /* Only the three kinds with seams share shelves, in four ways. */
        MOST_SHELVES = KEY_KINDS + 4,
};

struct reserve {
        const struct part *items;
        uint32_t count;
        size_t copies; /* the places on all shelves but the first */
        struct shelf shelves[MOST_SHELVES];
        uint8_t shelf_count;
        uint8_t kinds[MOST_FORMS]; /* of each form's key */
        struct spellings spellings;
};

/* It is built in three steps. The first moves the parts that are marked as spare to the end of their list,
 * and remembers in their arena if memory runs out. */
void reserve_start(struct reserve *reserve, struct parts *parts);

/* Takes the `count` patterns of one spare part. Those that are still needed are moved to the front, and their
 * number is returned. */
size_t reserve_add(struct reserve *reserve, const struct part *part, struct pattern *patterns, size_t count);
int reserve_finish(struct reserve *reserve, cloche_error *error);
void reserve_release(struct reserve *reserve);

static inline const struct part *reserve_part(const struct reserve *reserve, uint8_t shelf, uint32_t place)
{
        return &reserve->items[shelf ? ((const uint32_t *)reserve->shelves[shelf].indexes.data)[place]
                                     : place];
}
