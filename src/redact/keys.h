/* Some forms lose a little of a part: its colour, its carriage returns, its white space or the bytes that are
 * not UTF-8. What is left is a "key", and the form spells that character by character. Keys are never stored,
 * since parts overlap and their keys together may be many times the size of the secrets. */
#pragma once

#include "redact/forms.h"

enum key_kind {
        KEY_WHOLE, /* the part itself */
        /* The next three may have seams. */
        KEY_VISIBLE,      /* without colour sequences and carriage returns */
        KEY_UNCOLOURED,   /* without colour sequences */
        KEY_UNCONTROLLED, /* without ESC and carriage returns, for forms that break a colour sequence up */
        KEY_VALID,        /* with LOST_BYTE for each byte that belongs to no character */
        /* These are what one form writes, and are not spelled any further. */
        KEY_DUMPED,
        KEY_SPACES,
        KEY_WORDS,
        KEY_TRACED_WORDS,
        KEY_KINDS,
};

enum {
        /* Keeps two bytes from making a character when what stood between them is lost. */
        SEAM = ESCAPE,
        LOST_BYTE = 0xff,
};

static inline bool key_may_have_seams(enum key_kind kind)
{
        return kind >= KEY_VISIBLE && kind <= KEY_UNCONTROLLED;
}

static inline bool key_is_final(enum key_kind kind)
{
        return kind >= KEY_DUMPED;
}

enum key_kind key_kind_of(uint8_t form);

/* Writes up to `capacity` bytes of the key into `room`. */
struct bytes key_write(enum key_kind kind, struct bytes part, char *room, size_t capacity);
