#include "launch/binary.h"

#include <string.h>
#include <sys/param.h>

#include "base/scoped.h"
#include "base/span.h"

enum {
        LONGEST_CHARACTER = 4,
};

/* Formats that begin with a line of text, and in which lengths or offsets count. */
static const char *const signatures[] = { "%PDF-",   "07070100",          "!<arch>\n",
                                          "\x89PNG", "# v2 git bundle\n", "# v3 git bundle\n" };

void head_add(struct stream_head *head, struct bytes next)
{
        size_t size = MIN(next.size, sizeof head->data - head->size);

        memcpy(head->data + head->size, next.data, size);
        head->size += size;
}

/* Of the control characters, text has white space and those that steer a terminal. A single NUL ends an item
 * of a list, as `env -0` and `find -print0` write them, and such a list survives redaction. */
static bool occurs_in_text(unsigned char byte, unsigned char previous)
{
        return byte >= ' ' || (byte >= '\a' && byte <= '\x0f') || byte == '\x1b' ||
               (byte == 0 && previous != 0);
}

static bool continues_character(char byte)
{
        return (byte & 0xc0) == 0x80;
}

/* The maps and lists of MessagePack and CBOR start with a byte that starts no UTF-8. So does text that `tail
 * -c` has cut, but that is well-formed from its next character on. */
static bool is_packed(const struct stream_head *head)
{
        const char *at = head->data, *end = at + head->size;

        if (at == end || !continues_character(*at))
                return false;
        while (at < end && continues_character(*at))
                at++;
        /* The head may end within a character too. */
        for (size_t size; end - at >= LONGEST_CHARACTER && *at != '\n'; at += size)
                if (!(size = utf8_character_size(between(at, end))))
                        return true;
        return false;
}

bool head_is_binary(const struct stream_head *head)
{
        for (size_t i = 0; i < COUNT(signatures); i++)
                if (head->size >= strlen(signatures[i]) &&
                    memcmp(head->data, signatures[i], strlen(signatures[i])) == 0)
                        return true;
        /* A first byte of 10 is not taken for a line end, since most protocol buffers begin with it. */
        for (size_t i = 0; i < head->size && (i == 0 || head->data[i] != '\n'); i++)
                if (!occurs_in_text((unsigned char)head->data[i], i ? (unsigned char)head->data[i - 1] : 0))
                        return true;
        return is_packed(head);
}
