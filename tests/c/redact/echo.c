/* Passing over the echo of a long secret must give what searching it gives. */
#include "chance.h"
#include "redact/matcher.h"

uint64_t seed = 1;

/* The cuts and the pauses follow from `seed`. */
static void redact_in_writes(const struct matcher *matcher, struct bytes text, struct buffer *output)
{
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;

        CHECK(redactor_create(matcher, CLOCHE_NO_LIMIT, buffer_sink, output, &redactor, NULL) == 0);
        for (size_t at = 0, size, largest = (size_t)16 << below(14); at < text.size; at += size) {
                size = 1 + below(MIN(largest, text.size - at));
                CHECK(cloche_redactor_write(redactor, text.data + at, size, NULL) == 0);
                if (!below(1 + 20000 / largest))
                        CHECK(cloche_redactor_pause(redactor, NULL) == 0);
        }
        CHECK(cloche_redactor_finish(redactor, NULL) == 0);
}

/* In hex or base64, with rows of any width. */
static void append_encoded(struct buffer *text, struct bytes value)
{
        static const size_t widths[] = { 20, 32, 60, 64, 76, SIZE_MAX };
        scoped_buffer struct buffer digits = { 0 };
        struct writer writer = { .data = buffer_reserve(&digits, 2 * value.size),
                                 .capacity = 2 * value.size };
        const struct form *form;
        size_t width = widths[below(COUNT(widths))];

        do
                form = form_at((uint8_t)below(20));
        while (form->view != VIEW_UNWRAPPED);
        form->encode(form, value, &writer);
        for (size_t at = 0, size; at < writer.size; at += size) {
                size = MIN(width, writer.size - at);
                buffer_append(text, writer.data + at, size);
                buffer_append(text, "\n\n", below(500) ? 1 : 2);
        }
}

static void check_echo(bool spares_all)
{
        static const char *const alphabets[] = { "", "abcdef \n", "abcdefghijklmnopqrstuvwxyz\r\n" };
        scoped_buffer struct buffer secret = { 0 }, text = { 0 }, passed = { 0 }, searched = { 0 };
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;

        append_random(&secret, alphabets[below(COUNT(alphabets))], 50000);
        CHECK(matcher_build((struct matcher_sources){ .values = &(struct bytes){ secret.data, secret.size },
                                                      .value_count = 1 },
                            spares_all, &matcher, NULL) == 0);
        for (int i = 0; i < 3; i++) {
                size_t start = below(2) * below(20000);

                append_random(&text, "wxyz\n", below(100));
                struct bytes stretch = { secret.data + start, secret.size - start - below(2) * below(20000) };
                if (below(2))
                        append_encoded(&text, stretch);
                else
                        buffer_append(&text, stretch.data, stretch.size);
        }
        uint64_t cuts = seed;
        redact_in_writes(matcher, buffer_bytes(&text), &passed);
        seed = cuts;
        matcher->parts.long_secrets.count = 0;
        redact_in_writes(matcher, buffer_bytes(&text), &searched);
        CHECK(are_equal(&passed, &searched));
}

int main(void)
{
        for (int round = 0; round < 50; round++)
                check_echo(round % 2);
        return 0;
}
