/* Paths, and the routes that allow them. */
#include "network/relay.h"

#include <fnmatch.h>
#include <strings.h>

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

static const char hex_digits[] = "0123456789ABCDEF";

size_t token_span(const char *text)
{
        return strspn(text, UNRESERVED "!#$%&'*+^`|");
}

bool fits_header(const char *text)
{
        for (; *text; text++)
                if (((unsigned char)*text < ' ' && *text != '\t') || *text == 0x7f)
                        return false;
        return true;
}

bool url_parse(const char *url, bool *secure, struct endpoint *endpoint, const char **rest)
{
        *secure = strncasecmp(url, "https://", strlen("https://")) == 0;
        if (!*secure && strncasecmp(url, "http://", strlen("http://")) != 0)
                return false;

        const char *authority = strchr(url, '/') + 2;
        size_t size = strcspn(authority, "/?#");
        if (!endpoint_parse((struct bytes){ authority, size }, endpoint))
                return false;
        *rest = authority + size;
        if (!endpoint->port)
                endpoint->port = *secure ? 443 : 80;
        return true;
}

int hex_byte(const char *text)
{
        if (strspn(text, "0123456789ABCDEFabcdef") < 2)
                return -1;
        return (int)strtol((char[]){ text[0], text[1], '\0' }, NULL, 16);
}

static bool normalise_escapes(char *path)
{
        char *output = path;

        for (const char *input = path; *input; input++) {
                if (*input <= ' ' || *input >= 0x7f || strchr("?#\\", *input))
                        return false;
                if (*input != '%') {
                        *output++ = *input;
                        continue;
                }
                int byte = hex_byte(input + 1);
                if (byte < ' ')
                        return false;
                if (strchr(UNRESERVED, byte))
                        *output++ = (char)byte;
                else
                        output = mempcpy(output,
                                         (char[]){ '%', hex_digits[byte >> 4], hex_digits[byte & 15] }, 3);
                input += 2;
        }
        *output = '\0';
        return true;
}

/* Empty segments go too, since many servers merge slashes. */
static void remove_dot_segments(char *path)
{
        char *output = path;

        for (const char *input = path; *input;) {
                size_t size = strcspn(input + 1, "/");
                bool only_dots = size <= 2 && strspn(input + 1, ".") == size;

                if (!only_dots)
                        output = (char *)memmove(output, input, size + 1) + size + 1;
                else if (size == 2 && output > path)
                        output = memrchr(path, '/', (size_t)(output - path));
                input += size + 1;
                if (only_dots && !*input)
                        *output++ = '/';
        }
        *output = '\0';
}

/* Two dots beside an escape or a parameter, as in ..%2F and ..; or an escape that is itself escaped. */
static bool hides_a_step(const char *path)
{
        for (const char *escape = path; (escape = strstr(escape, "%25")); escape++)
                if (escape[3] == '%' || hex_byte(escape + 3) >= 0)
                        return true;
        for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
                if (dots[2] == '%' || dots[2] == ';' || (dots - path >= 3 && dots[-3] == '%'))
                        return true;
        return false;
}

bool path_normalise(char *path)
{
        if (path[0] != '/' || !normalise_escapes(path))
                return false;
        remove_dot_segments(path);
        return !hides_a_step(path);
}

static bool path_matches(const char *pattern, const char *path)
{
        if (!strchr(pattern, '*'))
                return same(pattern, path);
        bool open_ended = ends_with(pattern, "*");

        /* A star in the middle stands for one segment, also to an upstream that decodes slashes. */
        if (strchr(pattern, '*')[1] && (strstr(path, "%2F") || strstr(path, "%5C")))
                return false;
        return fnmatch(pattern, path, FNM_PATHNAME | (open_ended ? FNM_LEADING_DIR : 0)) == 0;
}

bool star_covers_method(const char *method)
{
        return !same(method, "TRACE");
}

const char *relay_find_route(const struct relay *relay, const char *method, const char *path)
{
        const char *below = after(path, relay->base);
        bool star = star_covers_method(method);

        list_each (route, &relay->routes) {
                const char *pattern = after(*route, star && **route == '*' ? "*" : method);

                if (below && pattern && pattern[0] == ' ' && path_matches(pattern + 1, below))
                        return *route;
        }
        return NULL;
}
