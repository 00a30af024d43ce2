/* What is searched for: the secrets, and the stretches of them that are worth hiding on their own. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum {
        SHORTEST_PART = 6,
        SHORTEST_FRAGMENT = 8, /* half of the shortest token */
        /* A longer one is cut into pieces, which bounds what a match can hold back and cost. */
        LONGEST_PART = 1024,
        LONG_SECRET = 16 * LONGEST_PART,
};

/* Where room is short, pieces, values and lines go into the reserve. */
enum part_kind {
        PART_SECRET, /* as it was given, or its first piece */
        PART_PIECE,  /* the rest of it, and the same with other white space or case */
        PART_VALUE,
        PART_LINE,
        /* These have no encoded forms. */
        PART_SHORT,  /* a secret that may stand in an encoded text by chance */
        PART_NAMED,  /* a name and a value as VIEW_NAMED has them */
        PART_FRAMED, /* a password with the : and the @ that it has in a URL */
};

/* Packed, since a list of passwords may have a part for every three of its bytes. */
struct __attribute__((packed, aligned(4))) part {
        const char *data;
        unsigned size : 11;
        unsigned kind : 3;
        unsigned beginning : 6, end : 6; /* of a token, the shortest fragments that are hidden; else 0 */
        bool is_searched : 1;            /* for parts of its own */
        bool is_spare : 1;               /* most of its forms have no patterns (reserve.h) */
};

struct parts {
        struct arena arena; /* for the texts */
        struct part *items;
        size_t count;
        uint32_t *slots; /* a hash table of indexes in the list, counted from 1 */
        size_t slot_count;
        size_t named_count; /* the values within secrets that are hidden only after their names */
        LIST(struct bytes) long_secrets; /* whose pieces lie within them */
};

static inline struct bytes part_bytes(const struct part *part)
{
        return (struct bytes){ part->data, part->size };
}

static inline bool part_is_secret_itself(const struct part *part)
{
        return part->kind == PART_SECRET || part->kind == PART_SHORT;
}

static inline struct part *parts_items(const struct parts *parts)
{
        return parts->items;
}

static inline size_t parts_count(const struct parts *parts)
{
        return parts->count;
}

/* Adds `text`, which must last, unless it is there already. Gives its first piece until the next call, or
 * NULL if memory ran out. */
struct part *parts_add(struct parts *parts, struct bytes text, enum part_kind kind);

/* Frees what only adding needs. */
int parts_finish(struct parts *parts, cloche_error *error);
void parts_release(struct parts *parts);
