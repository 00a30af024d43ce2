/* The input is a write size, two secrets and a text. Small writes bypass the sieve, so each way checks the
 * other. So do the patterns and the reserve. */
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

static bool are_equal(const struct buffer *a, const struct buffer *b)
{
        return a->size == b->size && memcmp(buffer_bytes(a).data, buffer_bytes(b).data, a->size) == 0;
}

static void check(const struct bytes secrets[2], bool spares_all, struct bytes text, size_t step,
                  struct buffer *whole)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped_buffer struct buffer pieces = { 0 }, paused = { 0 };
        struct secret guess = { .name = "KEY", .value = bytes_of("word") };
        cloche_error error;
        bool found;

        require(!matcher_build(
                (struct matcher_sources){ .values = secrets, .value_count = 2, .guessed = { &guess, 1, 1 } },
                spares_all, &matcher, &error));
        require(!matcher_finds(matcher, text, &found, &error) && (found || !secrets[1].size));
        write_in_steps(matcher, text, step, true, &paused);
        /* Only how far the end of a token is followed backwards may depend on the writes. */
        matcher->ends.count = 0;
        require(!redact_text(matcher, text, whole, &error));
        write_in_steps(matcher, text, step, false, &pieces);
        require(are_equal(whole, &pieces));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped_buffer struct buffer by_patterns = { 0 }, by_reserve = { 0 };

        if (size < 3 || size < 3U + data[1] + data[2])
                return 0;
        const char *start = (const char *)data + 3;
        const struct bytes secrets[] = { { start, data[1] }, { start + data[1], data[2] } };
        /* The text starts with the second secret, and so always holds a match if that has any bytes. */
        const struct bytes text = { secrets[1].data, size - 3 - data[1] };

        check(secrets, false, text, data[0] + 1U, &by_patterns);
        check(secrets, true, text, data[0] + 1U, &by_reserve);
        require(are_equal(&by_patterns, &by_reserve));
        return 0;
}
