#include "secret/looks.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/span.h"
#include "secret/shapes.h"

enum {
        SHORTEST_SECRET = 6,
        SHORTEST_RANDOM_SECRET = 20,
};

#define DIGITS "0123456789"

/* What follows "scheme://", or NULL. Schemes nest, as in jdbc:postgresql://. */
static const char *find_authority(const char *start, const char *end)
{
        const char *slashes = start;

        while (slashes < end && (is_word_character(*slashes) || *slashes == '+' || *slashes == ':'))
                slashes++;
        if (slashes - start < 2 || end - slashes < 2 || memcmp(slashes - 1, "://", 3) != 0)
                return NULL;
        return slashes + 2;
}

struct bytes url_password(struct bytes value)
{
        const struct bytes none = { "", 0 }, url = bytes_trim(value);
        const char *end = url.data + url.size, *authority = find_authority(url.data, end);

        if (!authority)
                return none;
        end = skip_to(authority, end, " \t\r\n");

        const char *colon = skip_to(authority, end, ":/?#[");
        if (colon == end || *colon != ':')
                return none;

        const char *password = colon + 1, *path = skip_to(password, end, "/?#");
        /* People leave / ? and # in a password unescaped. So the text after the colon counts as a password,
         * unless it is a port or a login has ended before it. */
        bool is_port = path > password && skip_over(password, path, DIGITS) == path;
        if (!is_port && !memchr(authority, '@', (size_t)(path - authority)))
                path = skip_to(skip_to(path, end, "@"), end, "/?#");

        const char *at = memrchr(password, '@', (size_t)(path - password));
        return at ? between(password, at) : none;
}

static bool has_secret_word_at(struct bytes name, size_t at)
{
        static const char *const anywhere[] = { "SECRET", "PASSW", "PASSPHRASE", "APIKEY", "CREDENTIAL" };
        static const char *const endings[] = { "KEY", "PASS", "PWD", "PAT" };
        bool starts_word = at == 0 || joins_words(name.data[at - 1]);
        size_t after_token = at + strlen("TOKEN");

        for (size_t i = 0; i < COUNT(anywhere); i++)
                if (has_word_at(name, at, anywhere[i]))
                        return true;
        for (size_t i = 0; starts_word && i < COUNT(endings); i++)
                if (name.size - at == strlen(endings[i]) && has_word_at(name, at, endings[i]))
                        return true;
        return has_word_at(name, at, "TOKEN") &&
               (after_token == name.size || !is_letter(name.data[after_token]));
}

static bool is_secret_name(struct bytes name)
{
        for (size_t at = 0; at < name.size; at++)
                if (is_letter(name.data[at]) && has_secret_word_at(name, at))
                        return true;
        return false;
}

static bool is_existing_path(struct bytes value)
{
        char path[PATH_MAX];
        struct stat status;

        if (value.data[0] != '/' || value.size >= sizeof path || memchr(value.data, '\0', value.size))
                return false;
        memcpy(path, value.data, value.size);
        path[value.size] = '\0';

        bool exists = lstat(path, &status) == 0;
        explicit_bzero(path, value.size);
        return exists;
}

static bool ends_with_one_of(struct bytes name, const char *const *words, size_t count)
{
        size_t start = name.size;

        while (start && !joins_words(name.data[start - 1]))
                start--;
        for (size_t i = 0; i < count; i++)
                if (name.size - start == strlen(words[i]) && has_word_at(name, start, words[i]))
                        return true;
        return false;
}

/* Such values are random too, and are meant to be shown. */
static bool names_an_identifier(struct bytes name)
{
        static const char *const words[] = {
                "ID",       "IDS",         "SID",     "UUID",    "ARN",      "SHA",   "SHA1",    "SHA256",
                "SHA512",   "MD5",         "COMMIT",  "REV",     "REVISION", "REF",   "BRANCH",  "DIGEST",
                "CHECKSUM", "FINGERPRINT", "VERSION", "RELEASE", "TAG",      "IMAGE", "ADDRESS", "BUCKET",
                "HOST",     "HOSTNAME",    "DOMAIN",  "NAME",    "PATH",     "DIR",   "FILE",
        };

        for (size_t at = 0; at < name.size; at++)
                if (has_word_at(name, at, "PUBLIC"))
                        return true;
        return ends_with_one_of(name, words, COUNT(words));
}

/* A service may call its key anything, as in ?appid=KEY. */
static bool is_key_in_query(struct bytes name, struct bytes value)
{
        const char *end = value.data + value.size;

        return value.size >= SHORTEST_RANDOM_SECRET &&
               skip_over(value.data, end, DIGITS "abcdefABCDEF") == end && is_random(value) &&
               !names_an_identifier(name);
}

/* A URL's query, a database's connection string and a list of options are all made of NAME=VALUE. */
static struct bytes secret_parameter(struct bytes name, bool is_in_query, const char *value, const char *end)
{
        static const char *const words[] = { "SIG",        "SIGNATURE", "AUTH",
                                             "ACCOUNTKEY", "ACCESSKEY", "SHAREDACCESSKEY" };
        /* A value that starts with one of these is a path, or a reference to a value elsewhere. */
        const bool is_reference = value < end && is_one_of(*value, "/$%{<");
        const char *stop = value;

        if (!is_reference && (is_secret_name(name) || ends_with_one_of(name, words, COUNT(words)))) {
                stop = skip_to(value, end, "&;, \t\r\n\"'");
                return between(value, stop - value >= SHORTEST_SECRET ? stop : value);
        }
        while (is_in_query && stop < end && is_word_character(*stop))
                stop++;
        return between(value, is_key_in_query(name, between(value, stop)) ? stop : value);
}

static bool find_secret_parameters(struct bytes text, struct finder finder)
{
        const char *end = text.data + text.size;

        for (const char *at = text.data, *equals; (equals = memchr(at, '=', (size_t)(end - at)));) {
                const char *start = equals;

                while (start > at && is_word_character(start[-1]))
                        start--;

                const bool is_in_query = start > text.data && is_one_of(start[-1], "?&");
                const struct bytes value =
                        secret_parameter(between(start, equals), is_in_query, equals + 1, end);
                if (finder_report(finder, value))
                        return true;
                at = value.data + value.size;
        }
        return false;
}

bool find_secrets_within(struct bytes value, struct finder finder)
{
        return find_tokens(value, finder) || find_secret_parameters(value, finder) ||
               find_option_passwords(value, finder);
}

static bool keep_first(void *first, struct bytes credential)
{
        *(struct bytes *)first = credential;
        return true;
}

struct bytes secret_within(struct bytes value)
{
        struct bytes first = bytes_of("");

        find_secrets_within(value, (struct finder){ keep_first, &first });
        return first;
}

bool is_labelled_secret(struct bytes name, struct bytes value)
{
        return url_password(value).size ||
               (value.size >= SHORTEST_SECRET && is_secret_name(name) && !is_existing_path(value));
}

bool looks_secret(struct bytes name, struct bytes value)
{
        return is_labelled_secret(name, value) || secret_within(value).size;
}

/* Each is judged on its own, or the words of a long path would outweigh a key. */
static bool has_random_segment(const char *path, const char *end)
{
        for (const char *at = path, *next; at < end; at = next) {
                next = skip_to(at + 1, end, "/?&");
                if (next - at > SHORTEST_RANDOM_SECRET && is_random(between(at, next)))
                        return true;
        }
        return false;
}

static bool is_random_value(struct bytes value)
{
        const char *end = value.data + value.size, *authority = find_authority(value.data, end);
        /* Of a URL only what follows the host counts, since hosted services have random names. */
        const char *start = authority ? skip_to(authority, end, "/?") : value.data;

        const bool is_random_key = end - start >= SHORTEST_RANDOM_SECRET && is_random(between(start, end));

        if (!is_random_key && !(authority && has_random_segment(start, end)) && !is_random_password(value))
                return false;
        const bool is_sentence = memchr(value.data, ' ', value.size);
        const bool is_digest = memmem(value.data, value.size, "sha256:", strlen("sha256:"));

        return !is_sentence && !is_digest && !is_published(value) && !is_existing_path(value);
}

bool looks_secret_in_file(struct bytes name, struct bytes value)
{
        return looks_secret(name, value) || (is_random_value(value) && !names_an_identifier(name));
}
