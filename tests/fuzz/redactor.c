/* The input is a write size, two secrets and a text. Small writes bypass the sieve, so each way checks the
 * other. */
#include <sys/param.h>

#include "redact/redact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
        if (!holds)
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        scoped_buffer struct buffer whole = { 0 }, pieces = { 0 };
        cloche_error error;
        bool found;

        if (size < 3 || size < 3U + data[1] + data[2])
                return 0;
        const char *start = (const char *)data + 3;
        struct bytes secrets[] = { { start, data[1] }, { start + data[1], data[2] } };
        /* The text starts with the second secret, and so always holds a match if that has any bytes. */
        struct bytes text = { secrets[1].data, size - 3 - data[1] };

        require(!matcher_create(secrets, COUNT(secrets), &matcher, &error));
        require(!matcher_finds(matcher, text, &found, &error) && (found || !secrets[1].size));
        require(!redact_text(matcher, text, &whole, &error));
        require(!redactor_create(matcher, CLOCHE_NO_LIMIT, buffer_sink, &pieces, &redactor, &error));
        for (size_t at = 0, step = data[0] + 1U; at < text.size; at += step)
                require(!cloche_redactor_write(redactor, text.data + at, MIN(step, text.size - at), &error));
        require(!cloche_redactor_finish(redactor, &error));
        require(whole.size == pieces.size &&
                memcmp(buffer_bytes(&whole).data, buffer_bytes(&pieces).data, whole.size) == 0);
        return 0;
}
