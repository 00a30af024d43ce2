/* Credentials that are known by their form, whatever they are called. */
#pragma once

#include "base/ascii.h"
#include "base/span.h"

/* Is given each credential that a search finds, and returns true to end the search. */
struct finder {
        bool (*receive)(void *context, struct bytes credential);
        void *context;
};

static inline bool finder_report(struct finder finder, struct bytes credential)
{
        return credential.size && finder.receive(finder.context, credential);
}

/* Searches any text for issuers' tokens, JWTs, what follows "Bearer", tokens in URLs and the passwords of
 * DSNs. A private key counts as all of the text. Returns true if the finder ended the search. */
bool find_tokens(struct bytes text, struct finder finder);

/* The same for passwords in a command's options, as in "--user bob:PASSWORD" or "--password PASSWORD". */
bool find_option_passwords(struct bytes text, struct finder finder);

/* Whether a generator made the text, and not a person. Commit hashes and UUIDs do not count. */
bool is_random(struct bytes text);

/* Whether all of the text may be a generated password, which is shorter than a key or has symbols. */
bool is_random_password(struct bytes text);

/* Whether its issuer made the text to be shown: a publishable key, or the ID of an account or a product. */
bool is_published(struct bytes text);

static inline bool joins_words(char c)
{
        return c == '_' || c == '.' || c == '-';
}

static inline bool is_word_character(char c)
{
        return is_alphanumeric(c) || joins_words(c);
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
