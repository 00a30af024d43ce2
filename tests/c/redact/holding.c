/* What has reached the sink while the stream is still open. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "redact/redact.h"

#define SECRET "windmill-on-the-hill"
#define TEN "AAAAAAAAAA"
#define WIDE TEN TEN TEN TEN TEN "AAAAAAAAA" /* one short of a wrapped line */

/* In `script`, a | ends a write and a ~ is a terminal's pause. */
static void expect_shown(const char *secret, const char *script, const char *expected)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        scoped_buffer struct buffer output = { 0 };
        struct bytes value = bytes_of(secret);
        cloche_error error;

        assert_int_equal(matcher_create(&value, 1, &matcher, &error), 0);
        assert_int_equal(redactor_create(matcher, CLOCHE_NO_LIMIT, buffer_sink, &output, &redactor, &error),
                         0);
        for (size_t size; *script; script += size + (script[size] != '\0')) {
                size = strcspn(script, "|~");
                assert_int_equal(cloche_redactor_write(redactor, script, size, &error), 0);
                if (script[size] == '~')
                        assert_int_equal(cloche_redactor_pause(redactor, &error), 0);
        }
        assert_string_equal(buffer_bytes(&output).data, expected);
}

static void only_a_possible_start_waits(void **state)
{
        (void)state;
        expect_shown(SECRET, "Continue? ", "Continue? ");
        expect_shown(SECRET, "a wind", "a ");
        expect_shown(SECRET, "a wind|y", "a windy");
        expect_shown(SECRET, "a wi\033[3", "a ");
        expect_shown(SECRET, "a \033[3", "a \033[3");
        expect_shown(SECRET, SECRET "\033[m\n", REDACTED "\033[m\n");
        expect_shown("abab", "aba|b|a", REDACTED);
}

/* The secret's base64 starts with d. */
static void a_line_end_waits_only_in_wrapped_text(void **state)
{
        (void)state;
        expect_shown(SECRET, "passed\n", "passed\n");
        expect_shown(SECRET, WIDE "d\n", WIDE);
        expect_shown(SECRET, WIDE "zzzzd\n", WIDE "zzzz");
        expect_shown(SECRET, WIDE TEN "AAAAAAd\n", WIDE TEN "AAAAAA");
        expect_shown(SECRET, WIDE "Ad\n", WIDE "Ad\n");
        expect_shown(SECRET, WIDE "d\n\n", WIDE "d\n\n");
}

static void append_random(struct buffer *text, const char *alphabet, size_t size, unsigned *seed)
{
        while (size--)
                buffer_append(text, &alphabet[(size_t)rand_r(seed) % strlen(alphabet)], 1);
}

static void a_line_with_a_token_or_a_digest_comes_out_whole(void **state)
{
        static const size_t sizes[] = { 32, 40, 60, 64, 76 };
        unsigned seed = 1;

        (void)state;
        for (size_t i = 0; i < 500; i++) {
                scoped_buffer struct buffer token = { 0 }, line = { 0 }, digest = { 0 };

                append_random(&token, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
                              sizes[i % COUNT(sizes)], &seed);
                buffer_format(&line, "token: %s\n", token.data);
                expect_shown(token.data, line.data, "token: " REDACTED "\n");
                append_random(&digest, "0123456789abcdef", i % 2 ? 40 : 64, &seed);
                buffer_format(&digest, "\n");
                expect_shown(token.data, digest.data, digest.data);
                expect_shown(token.data, "/usr/lib/x86_64-linux-gnu/pkgconfig/cloche\n",
                             "/usr/lib/x86_64-linux-gnu/pkgconfig/cloche\n");
        }
}

static void a_pause_echoes_a_harmless_prefix(void **state)
{
        (void)state;
        expect_shown(SECRET, "w~i~n~d~m~", "win");
        expect_shown(SECRET, "win~dmill-on-the-hill.", "win" REDACTED ".");
        expect_shown("windmill", "w~i~", "w");
        expect_shown("pin", "p~", "");
}

static void a_pause_releases_lines_that_wait_for_a_derived_form(void **state)
{
        (void)state;
        expect_shown(SECRET, WIDE "d\n~", WIDE "d\n");
        expect_shown(SECRET, "n 77696e\n~", "n 77696e\n");
        expect_shown(SECRET, "d2luZG1pbGwtb2\n~4tdGhlLWhpbGw=\n", REDACTED "\n" REDACTED "\n");
        expect_shown(SECRET, "00 01 02 03 04 05 77\n~", "00 01 02 03 04 05 77\n");
        expect_shown("first\nsecond", "first\n~", "");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(only_a_possible_start_waits),
                cmocka_unit_test(a_line_end_waits_only_in_wrapped_text),
                cmocka_unit_test(a_line_with_a_token_or_a_digest_comes_out_whole),
                cmocka_unit_test(a_pause_releases_lines_that_wait_for_a_derived_form),
                cmocka_unit_test(a_pause_echoes_a_harmless_prefix),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
