/* The input is a write size, two secrets and a text. Small writes bypass the sieve, so each way checks the
 * other. */
#include <sys/param.h>

#include "redact/matcher.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
        if (!holds)
                abort();
}

static void write_in_steps(const struct matcher *matcher, struct bytes text, size_t step, bool pauses,
                           struct buffer *output)
{
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;

        require(!redactor_create(matcher, CLOCHE_NO_LIMIT, buffer_sink, output, &redactor, NULL));
        for (size_t at = 0; at < text.size; at += step) {
                require(!cloche_redactor_write(redactor, text.data + at, MIN(step, text.size - at), NULL));
                /* A second pause in a row would make its caller spin. */
                require(!pauses ||
                        (!cloche_redactor_pause(redactor, NULL) && cloche_redactor_timeout(redactor) < 0));
        }
        require(!cloche_redactor_finish(redactor, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped_buffer struct buffer whole = { 0 }, pieces = { 0 }, paused = { 0 };
        cloche_error error;
        bool found;

        if (size < 3 || size < 3U + data[1] + data[2])
                return 0;
        const char *start = (const char *)data + 3;
        struct bytes secrets[] = { { start, data[1] }, { start + data[1], data[2] } };
        /* The text starts with the second secret, and so always holds a match if that has any bytes. */
        struct bytes text = { secrets[1].data, size - 3 - data[1] };

        struct secret guess = { .name = "KEY", .value = bytes_of("word") };
        require(!matcher_of((struct matcher_sources){ .values = secrets,
                                                      .value_count = COUNT(secrets),
                                                      .guessed = { &guess, 1, 1 } },
                            &matcher, &error));
        require(!matcher_finds(matcher, text, &found, &error) && (found || !secrets[1].size));
        write_in_steps(matcher, text, data[0] + 1U, true, &paused);
        /* Only how far the end of a token is followed backwards may depend on the writes. */
        matcher->ends.count = 0;
        require(!redact_text(matcher, text, &whole, &error));
        write_in_steps(matcher, text, data[0] + 1U, false, &pieces);
        require(whole.size == pieces.size &&
                memcmp(buffer_bytes(&whole).data, buffer_bytes(&pieces).data, whole.size) == 0);
        return 0;
}
