#include "session/cursor.h"

struct bytes next_string(struct cursor *cursor)
{
        const char *start = cursor->at, *end, *escapes;

        while (*start != '"')
                start++;
        end = start;
        do {
                end = memchr(end + 1, '"', (size_t)(cursor->end - end - 1));
                for (escapes = end; escapes[-1] == '\\';)
                        escapes--;
        } while ((end - escapes) % 2);
        cursor->at = end + 1;
        return (struct bytes){ start, (size_t)(cursor->at - start) };
}

static bool starts_number(char character)
{
        return (character >= '0' && character <= '9') || character == '-';
}

struct bytes next_number(struct cursor *cursor, bool *has_exponent)
{
        const char *start = cursor->at, *end;

        while (!starts_number(*start))
                start++;
        for (end = start; end < cursor->end; end++) {
                if (*end == 'e' || *end == 'E')
                        *has_exponent = true;
                else if (!starts_number(*end) && *end != '.' && *end != '+')
                        break;
        }
        cursor->at = end;
        return (struct bytes){ start, (size_t)(end - start) };
}

const char *next_bracket(struct cursor *cursor)
{
        while (!strchr("{}[]", *cursor->at))
                cursor->at++;
        return cursor->at++;
}

/* JSON allows no leading zero, so among integers of one length the order is that of their text. */
bool is_large_integer(struct bytes token)
{
        struct bytes limit = bytes_of(*token.data == '-' ? "-9223372036854775808" : "9223372036854775807");

        return !memchr(token.data, '.', token.size) &&
               (token.size == limit.size ? memcmp(token.data, limit.data, limit.size) > 0
                                         : token.size > limit.size);
}
