/* The forms in which programs print a value. */
#pragma once

#include "base/ascii.h"
#include "base/text.h"
#include "redact/colour.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* How much of a stream a pattern is compared with. */
enum view {
        VIEW_RAW,       /* every byte */
        VIEW_VISIBLE,   /* without colour and carriage returns */
        VIEW_UNWRAPPED, /* also without line feeds */
        VIEW_NAMED,     /* the visible words, with one space or line feed for all that stands between two */
        /* These have the visible view's patterns. */
        VIEW_DECODED, /* the bytes that the rows of a dump stand for */
        VIEW_SWAPPED, /* the same where its words have their low byte first */
        VIEW_LISTED,  /* the bytes that a list of hex stands for */
        VIEW_CELLS,   /* the characters that od -c spreads out */
        VIEW_COUNT,
};

/* Takes the start of an encoding: `capacity` bytes at most. */
struct writer {
        char *data;
        size_t size, capacity;
        enum colour_state colour;
};

struct form {
        enum view view;
        void (*encode)(const struct form *form, struct bytes value, struct writer *writer);
        const char *digits;

        /* For base64: */
        unsigned offset;     /* of the value in a group of three bytes */
        const char *padding; /* if the text ends with the value */

        /* For backslashes: */
        const char *backslashed; /* the characters that get one; NULL for all */
        bool splits_characters;  /* into bytes, as the C locale does */

        /* For escapes; the first that applies to a character wins: */
        const char *named;       /* words that hold a character and then its replacement */
        const char *punctuation; /* that is written by number */
        const char *ascii;       /* the formats of a number: for that punctuation and for controls, */
        const char *unicode;     /* for a character beyond ASCII, */
        const char *byte;        /* and for any other byte */
        bool keeps_printable;    /* beyond ASCII */
        bool keeps_delete;
        bool loses_bytes; /* `byte` is the same for all */
};

/* Forms go by number, to keep a pattern small. These first ones leave a part as it is. */
enum {
        FORM_RAW,
        FORM_VISIBLE,
        FORM_END, /* the shortest end of a token that is hidden */
        FORM_NAMED,
        FORM_FRAMED,
        FORM_FIRST_ENCODED,
        FORM_STRICT_PERCENT = FORM_FIRST_ENCODED,
        FORM_WORDS,
        FORM_SPACES,
        FORM_TRACED_WORDS,
        FORM_DUMPED, /* with its colour, as only the views that decode can have it */
        MOST_FORMS = 96,
        MOST_ESCAPES = 56,
};

const struct form *form_at(uint8_t number);
uint8_t form_count(void);

/* Whether it writes each character of a value without regard to the others. */
bool form_spells(const struct form *form);

/* For each escape, one bit for each earlier one that writes a text as it does, and the top bit if it changes
 * nothing. */
struct likeness {
        uint64_t of[MOST_ESCAPES];
};

/* The likeness for the ASCII characters that have come up. Only `is_known` starts as zeros. */
struct escapes_memo {
        bool is_known[128];
        struct likeness characters[128];
};

/* Gives the encoded forms of `value`, leaving out most of those that would repeat another. Asked
 * again for the same value, it only reads the memo. */
size_t forms_of(struct bytes value, struct escapes_memo *memo, uint8_t *forms);

/* The bits of a value before this one share a digit of base64 with what precedes the value. */
static inline size_t first_encoded_bit(const struct form *form)
{
        return (size_t)(3 - form->offset) % 3 * 2;
}

static inline bool writer_is_full(const struct writer *writer)
{
        return writer->size == writer->capacity;
}

void encode_raw(const struct form *form, struct bytes value, struct writer *writer);
void encode_visible(const struct form *form, struct bytes value, struct writer *writer);
void encode_dumped(const struct form *form, struct bytes value, struct writer *writer);
void encode_spaces(const struct form *form, struct bytes value, struct writer *writer);
void encode_words(const struct form *form, struct bytes value, struct writer *writer);
void encode_traced_words(const struct form *form, struct bytes value, struct writer *writer);
void encode_backslashed(const struct form *form, struct bytes value, struct writer *writer);
void encode_hex(const struct form *form, struct bytes value, struct writer *writer);
void encode_base64(const struct form *form, struct bytes value, struct writer *writer);
void encode_strict_percent(const struct form *form, struct bytes value, struct writer *writer);
void encode_escaped(const struct form *form, struct bytes value, struct writer *writer);

static inline bool is_hex_digit(char byte)
{
        return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'f');
}

static inline uint8_t hex_value(char digit)
{
        return (uint8_t)((digit & 15) + (is_digit(digit) ? 0 : 9));
}

/* Whether it can only be a later byte of a character in UTF-8. */
static inline bool is_continuation(char byte)
{
        return (byte & 0xc0) == 0x80;
}

/* No escape touches these. */
static inline bool is_plain(char byte)
{
        return is_alphanumeric(byte) || byte == '-' || byte == '_' || byte == '.';
}
