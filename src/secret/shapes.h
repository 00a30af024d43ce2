/* Credentials that are known by their form, whatever they are called. */
#pragma once

#include "base/text.h"

/* The first credential in any text: an issuer's token, a JWT, what follows "Bearer" or a token in a URL. All
 * of the text if it holds a private key, and empty if there is none. */
struct bytes find_token(struct bytes text);

/* Whether a generator made the text, and not a person. Commit hashes and UUIDs do not count. */
bool is_random(struct bytes text);

static inline struct bytes between(const char *start, const char *end)
{
        return (struct bytes){ start, (size_t)(end - start) };
}

/* In ASCII, whatever the host's locale. */
static inline bool is_letter(char c)
{
        return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_numeral(char c)
{
        return c >= '0' && c <= '9';
}

static inline bool joins_words(char c)
{
        return c == '_' || c == '.' || c == '-';
}

static inline bool is_word_character(char c)
{
        return is_letter(c) || is_numeral(c) || joins_words(c);
}

/* Whether `word`, which is in capitals, stands at `at` in any case of letters. */
static inline bool has_word_at(struct bytes text, size_t at, const char *word)
{
        for (; *word; word++, at++)
                if (at == text.size ||
                    (is_letter(text.data[at]) ? text.data[at] & ~0x20 : text.data[at]) != *word)
                        return false;
        return true;
}
