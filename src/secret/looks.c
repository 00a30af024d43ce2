#include "secret/looks.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/span.h"

enum {
        SHORTEST_SECRET = 6,
};

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* What follows "scheme://", or NULL. Schemes nest, as in jdbc:postgresql://. */
static const char *find_authority(const char *start, const char *end)
{
        const char *slashes = skip_over(start, end, LETTERS DIGITS "+-._:");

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
        /* People leave / ? and # in a password unescaped. What is neither a port nor behind a user is one. */
        bool is_port = path > password && skip_over(password, path, DIGITS) == path;
        if (!is_port && !memchr(authority, '@', (size_t)(path - authority)))
                path = skip_to(skip_to(path, end, "@"), end, "/?#");

        const char *at = memrchr(password, '@', (size_t)(path - password));
        return at ? (struct bytes){ password, (size_t)(at - password) } : none;
}

/* `word` is in capitals. strncasecmp would follow the host's locale, where i may not be a small I. */
static bool has_word_at(struct bytes name, size_t at, const char *word)
{
        for (; *word; word++, at++)
                if (at == name.size || (name.data[at] & ~0x20) != *word)
                        return false;
        return true;
}

static bool has_secret_word_at(struct bytes name, size_t at)
{
        static const char *const anywhere[] = { "SECRET", "PASSW", "APIKEY", "CREDENTIAL" };
        static const char *const endings[] = { "KEY", "PASS", "PWD", "PAT" };
        bool starts_word = at == 0 || name.data[at - 1] == '_';
        size_t after_token = at + strlen("TOKEN");

        for (size_t i = 0; i < COUNT(anywhere); i++)
                if (has_word_at(name, at, anywhere[i]))
                        return true;
        for (size_t i = 0; starts_word && i < COUNT(endings); i++)
                if (name.size - at == strlen(endings[i]) && has_word_at(name, at, endings[i]))
                        return true;
        return has_word_at(name, at, "TOKEN") &&
               (after_token == name.size || !is_one_of(name.data[after_token], LETTERS));
}

static bool is_secret_name(struct bytes name)
{
        for (size_t at = 0; at < name.size; at++)
                if (has_secret_word_at(name, at))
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

bool looks_secret(struct bytes name, struct bytes value)
{
        return url_password(value).size ||
               (value.size >= SHORTEST_SECRET && is_secret_name(name) && !is_existing_path(value));
}
