#include "redact/contents.h"

#include <sys/param.h>

#include "base/span.h"
#include "redact/decoders.h"
#include "redact/forms.h"
#include "secret/looks.h"
#include "secret/secrets.h"
#include "secret/shapes.h"

enum {
        SHORTEST_LINE = 16,
        SHORTEST_WORD = 16,
        LONGEST_EVERYDAY_WORD = 10,
        LONGEST_EVERYDAY_NUMBER = 8,
        LONGEST_HOST_NAME = 253,
        LONGEST_NAME = 128,
        /* Each takes nearly a kilobyte. Further ones are hidden everywhere, which takes far less. */
        MOST_NAMED = 1000,
        /* Deep enough to find the password in a URL, in a line of a file, in a JSON string. */
        DEEPEST = 4,
};

static bool is_everyday(struct bytes value)
{
        const char *end = value.data + value.size;

        return (value.size <= LONGEST_EVERYDAY_WORD &&
                skip_over(value.data, end, "abcdefghijklmnopqrstuvwxyz") == end) ||
               (value.size <= LONGEST_EVERYDAY_NUMBER && skip_over(value.data, end, "0123456789") == end);
}

static struct bytes lowered(struct arena *arena, struct bytes text)
{
        char *copy = arena_allocate(arena, text.size);

        for (size_t i = 0; copy && i < text.size; i++)
                copy[i] = (char)(is_letter(text.data[i]) ? text.data[i] | 0x20 : text.data[i]);
        return copy ? (struct bytes){ copy, text.size } : text;
}

static void add_as_password(struct parts *parts, struct bytes value)
{
        parts_add(parts, bytes_of(arena_format(&parts->arena, ":%.*s@", (int)value.size, value.data)),
                  PART_FRAMED);
}

static void add_after_name(struct parts *parts, struct bytes name, struct bytes value)
{
        static const char *const links[] = {
                " ",        /* NAME=x, "NAME": "x", a table: any punctuation and space */
                " - ",      /* NAME -> x */
                " b ",      /* Python's bytes */
                " value ",  /* {"name": "NAME", "value": "x"} */
                "\nvalue ", /* the same on two lines */
        };
        const char *end = name.data + name.size, *start = end;

        while (start > name.data && end - start < LONGEST_NAME && is_plain(start[-1]))
                start--;
        /* Libraries of settings print a variable's name in lower case. */
        const struct bytes names[] = { between(start, end), lowered(&parts->arena, between(start, end)) };
        for (size_t i = 0; start < end && i < COUNT(names); i++)
                for (size_t link = 0; link < COUNT(links); link++)
                        parts_add(parts,
                                  bytes_of(arena_format(&parts->arena, "%.*s%s%.*s", (int)names[i].size,
                                                        names[i].data, links[link], (int)value.size,
                                                        value.data)),
                                  PART_NAMED);
        add_as_password(parts, value);
}

void collect_if_secret(struct collector collector, struct bytes name, struct bytes value)
{
        if (value.size < SHORTEST_PART || !looks_secret(name, value))
                return;
        if (collector.is_guess && is_everyday(value) && collector.parts->named_count++ < MOST_NAMED)
                add_after_name(collector.parts, name, value);
        else
                collect_value(collector, value);
}

/* Random letters and digits change their kind far more often than words do, even in camel case. */
static bool looks_random(struct bytes word)
{
        size_t changes = 0;

        for (size_t i = 1; i < word.size; i++) {
                char before = word.data[i - 1], byte = word.data[i];

                changes += is_alphanumeric(before) && is_alphanumeric(byte) &&
                           (is_digit(before) != is_digit(byte) || (before >= 'a' && byte < 'a'));
        }
        return word.size >= SHORTEST_WORD && 6 * changes >= word.size;
}

/* Finds a token whatever the format around it. A word is letters, digits and `others`, with base64's padding.
 */
static void add_random_words(struct collector collector, struct bytes text, const char *others)
{
        for (const char *at = text.data, *end = at + text.size, *next; at < end; at = next + (next < end)) {
                for (next = at; next < end && (is_alphanumeric(*next) || is_one_of(*next, others));)
                        next++;
                if (!looks_random(between(at, next)))
                        continue;
                const char *padded = skip_over(next, end, "=");
                collect_value(collector, between(at, padded < end && is_plain(*padded) ? next : padded));
        }
}

static void add_credential(struct collector collector, struct bytes written)
{
        const struct bytes readings[] = { written, decode_percent(&collector.parts->arena, written) };

        for (const struct bytes *value = readings; value < readings + COUNT(readings); value++)
                if (value->size >= SHORTEST_PART && collector.is_guess && is_everyday(*value))
                        add_as_password(collector.parts, *value);
                else if (value->size >= SHORTEST_PART)
                        parts_add(collector.parts, *value, PART_VALUE);
}

/* A token may stand as the user, or in the path, the query or the fragment. */
static void add_url_tokens(struct collector collector, const char *authority, const char *end)
{
        const char *path = skip_to(authority, end, "/?#"), *user_end = skip_to(authority, path, ":@");

        if (user_end - authority >= SHORTEST_WORD && skip_to(user_end, path, "@") < path)
                add_credential(collector, between(authority, user_end));
        add_random_words(collector, between(path, end), "-_");
        for (const char *at = skip_to(path, end, "="), *next; at < end; at = skip_to(next, end, "=")) {
                next = skip_to(at, end, "&;#");
                if (looks_random(between(at + 1, next)))
                        add_credential(collector, between(at + 1, next));
        }
}

/* Each URL is read up to the next, and the first also to the end, as its password may hold anything. */
static void add_urls_and_words(struct collector collector, struct bytes line)
{
        const char *end = line.data + line.size, *slashes = memmem(line.data, line.size, "://", 3);

        add_random_words(collector, between(line.data, slashes ? slashes : end), "-_+/");
        for (const char *next, *first = slashes; slashes; slashes = next) {
                const char *scheme = slashes - (slashes > line.data);

                next = memmem(slashes + 3, (size_t)(end - slashes - 3), "://", 3);
                const char *stop = next ? next : end, *url_end = skip_to(slashes, stop, " \t\"'<");
                add_credential(collector, url_password(between(scheme, stop)));
                if (next && slashes == first)
                        add_credential(collector, url_password(between(scheme, end)));
                add_url_tokens(collector, slashes + 3, url_end);
                add_random_words(collector, between(url_end, stop), "-_+/");
        }
}

static bool is_one_word(struct bytes text)
{
        for (size_t at = 0; at < text.size; at++)
                if (!is_alphanumeric(text.data[at]) && !is_one_of(text.data[at], "-_+/"))
                        return false;
        return true;
}

static void add_if_decoded(struct collector collector, struct bytes decoded, struct bytes text)
{
        if (decoded.data != text.data && decoded.size >= SHORTEST_DISTINCT_SECRET &&
            !(collector.is_guess && is_everyday(bytes_trim(decoded))))
                collect_value(collector, decoded);
}

static bool add_password(void *collector, struct bytes password)
{
        add_credential(*(struct collector *)collector, password);
        return false;
}

struct shape_search {
        struct collector collector;
        const char *end; /* of the text */
};

static bool add_shaped(void *context, struct bytes shaped)
{
        const struct shape_search *search = context;
        const bool precedes_host = shaped.data + shaped.size < search->end && shaped.data[shaped.size] == '@';

        /* Any other is an entry, which add_lines reads with more care for where it ends. */
        if (shaped.size >= SHORTEST_WORD || precedes_host)
                add_credential(search->collector, shaped);
        return false;
}

static void add_lines(struct collector collector, struct bytes text)
{
        struct bytes before = { "", 0 };
        struct heading heading = { .line = { "", 0 } };

        collector.is_one_line = !memchr(text.data, '\n', text.size);
        for (const char *at = text.data, *end = at + text.size, *next; at < end; at = next) {
                next = memchr(at, '\n', (size_t)(end - at));
                next = next ? next + 1 : end;

                struct bytes line = bytes_trim(between(at, next));
                if (line.size >= SHORTEST_LINE && !collector.is_one_line &&
                    memcmp(line.data, "-----", 5) != 0)
                        parts_add(collector.parts, line, PART_LINE);
                /* Lines that are one word, like those of a key's base64, hold no URLs or words, and there may
                 * be very many. */
                if (!is_one_word(line) || !is_one_word(before)) {
                        add_urls_and_words(collector, line);
                        collect_entries(collector, line);
                        find_option_passwords(line, (struct finder){ add_password, &collector });
                }
                collect_below_heading(collector, &heading, line, (size_t)(line.data - at));
                before = line;
        }
}

/* A key that is stored on one line gets its line breaks back before it is used. Once is enough for a text
 * that then has them, and each round would take as much memory again. */
static void add_with_breaks(struct collector collector, struct bytes text)
{
        if (!memmem(text.data, text.size, "\\n", 2) ||
            (collector.is_unescaped && memchr(text.data, '\n', text.size)))
                return;
        collector.is_unescaped = true;
        add_if_decoded(collector, decode_backslashes(&collector.parts->arena, text), text);
}

static void add_contents(struct collector collector, struct bytes text)
{
        const char *end = text.data + text.size;

        if (text.size >= SHORTEST_WORD)
                add_if_decoded(collector, decode_base64(&collector.parts->arena, text), text);
        if (is_one_word(text))
                return;
        add_lines(collector, text);
        find_secrets_within(text, (struct finder){ add_shaped, &(struct shape_search){ collector, end } });

        /* An object may also follow a comment, or be the value of an entry. */
        const char *json = is_one_of(text.data[0], "[\"") ? text.data : skip_to(text.data, end, "{");
        collect_json_values(collector, between(json, end));
        if (json > text.data)
                add_with_breaks(collector, text);
}

static void add_with_parts(struct collector collector, struct bytes value, enum part_kind kind)
{
        struct bytes trimmed = bytes_trim(without_bom(value));

        if (trimmed.size < value.size)
                parts_add(collector.parts, value, trimmed.size ? MAX(kind, PART_PIECE) : kind);
        if (!trimmed.size)
                return;
        struct part *part = parts_add(collector.parts, trimmed, kind);
        /* Two long values may share their first piece. */
        if (!part || (part->is_searched && trimmed.size <= LONGEST_PART) || collector.depth++ == DEEPEST)
                return;
        part->is_searched = !collector.is_guess && trimmed.size <= LONGEST_PART;
        add_contents(collector, trimmed);
}

void collect_value(struct collector collector, struct bytes value)
{
        add_with_parts(collector, value, PART_VALUE);
}

/* The value with its line feeds as a terminal writes them. A longer secret is compared without carriage
 * returns. */
static struct bytes with_returns(struct arena *arena, struct bytes value)
{
        char *converted = arena_allocate(arena, 2 * value.size);
        size_t size = 0;

        for (size_t i = 0; converted && i < value.size; i++) {
                if (value.data[i] == '\n')
                        converted[size++] = '\r';
                converted[size++] = value.data[i];
        }
        return converted ? (struct bytes){ converted, size } : value;
}

void collect_secret(struct parts *parts, struct bytes value, const char *guessed_name, bool in_host_names)
{
        value.data = arena_copy(&parts->arena, value);
        if (!value.size || parts->arena.exhausted)
                return;
        if (value.size >= LONG_SECRET)
                list_add(&parts->arena, &parts->long_secrets, value);
        if (guessed_name && is_everyday(value)) {
                add_after_name(parts, bytes_of(guessed_name), value);
        } else if (value.size < SHORTEST_DISTINCT_SECRET) {
                parts_add(parts, value, PART_SHORT);
                parts_add(parts, with_returns(&parts->arena, value), PART_SHORT);
        } else {
                add_with_parts((struct collector){ .parts = parts, .is_guess = guessed_name }, value,
                               PART_SECRET);
                if (in_host_names && value.size <= LONGEST_HOST_NAME)
                        parts_add(parts, lowered(&parts->arena, value), PART_PIECE);
        }
}
