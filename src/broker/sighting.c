#include "broker/sighting.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/uio.h>

#include "network/host.h"

enum {
        REMEMBERED = 32 * 1024,
};

/* A supervisor has one broker, whose threads share these. */
static _Atomic uint64_t remembered[REMEMBERED];
static atomic_size_t written;

bool sighting_is_news(enum deed deed, const char *text)
{
        /* FNV-1a. */
        uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ (uint64_t)deed << 8;

        for (; *text; text++)
                hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
        return atomic_exchange(&remembered[(hash ^ hash >> 32) % REMEMBERED], hash) != hash;
}

void sighting_note(const struct call *call, struct sighting sighting)
{
        char head[] = { (char)sighting.deed, (char)sighting.presence };
        struct iovec parts[] = { { head, sizeof head },
                                 { (char *)sighting.text, strlen(sighting.text) + 1 } };

        /* The last sighting goes past the limit, which tells the reader that later ones were left out. */
        if (atomic_fetch_add(&written, sizeof head + parts[1].iov_len) < MOST_SIGHTING_BYTES)
                (void)!writev(call->context->order->sightings, parts, COUNT(parts));
}

void sighting_note_text(const struct call *call, enum deed deed, const char *format, ...)
{
        char text[HOST_SIZE + sizeof ":65535"];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
        if (sighting_is_news(deed, text))
                sighting_note(call, (struct sighting){ deed, PRESENT, text });
}

bool sighting_next(struct bytes *unread, struct sighting *sighting)
{
        const char *start = unread->data, *end = memchr(start, '\0', unread->size);

        if (!end || end - start < 2)
                return false;
        *sighting = (struct sighting){ (enum deed)start[0], (enum presence)start[1], start + 2 };
        *unread = (struct bytes){ end + 1, unread->size - (size_t)(end + 1 - start) };
        return true;
}
