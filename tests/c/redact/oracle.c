/* Random secrets, texts, cuts and limits against a brute-force search, with every kernel of this processor.
 * It needs only libc, so that it can be built for another architecture. */
#include <stdio.h>
#include <sys/param.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "redact/matcher.h"

#define CHECK(condition) \
        ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

enum {
        LONGEST_TEXT = 10000,
        LONGEST_PATTERN = 1024,
};

static uint64_t seed = 1;

static size_t below(size_t bound)
{
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        return (seed >> 33) % bound;
}

static void append_random(struct buffer *text, const char *alphabet, size_t size)
{
        while (size--)
                buffer_append(
                        text,
                        &(char){ (char)(*alphabet ? alphabet[below(strlen(alphabet))] : (int)below(256)) },
                        1);
}

static void append_disguised(struct buffer *text, const struct matcher *matcher)
{
        static const char *const noise[] = { "\n",           "\r\n",  "\r",  "\033[01;31m\033[K",
                                             "\033(B\033[m", "\033[", "\n\n" };
        struct patterns patterns = matcher->views[below(VIEW_COUNT)];
        char room[LONGEST_PATTERN + 1];

        if (!patterns.count)
                return;
        struct pattern pattern = patterns.items[below(patterns.count)];
        pattern_write(&pattern, room, LONGEST_PATTERN);
        if (!below(3)) {
                /* A line of about a usual width, which ends in the pattern's first bytes. */
                size_t head = 1 + below(MIN(4, pattern.size));

                buffer_format(text, "\n");
                append_random(text, below(2) ? "0f" : "0z", 60 + 4 * below(6) - head);
                buffer_append(text, room, head);
                buffer_format(text, "\n");
                buffer_append(text, room + head, pattern.size - head);
                return;
        }
        for (size_t i = 0, size = below(4) ? pattern.size : below(pattern.size), rate = 3 + below(200);
             i < size; i++) {
                if (!below(rate))
                        buffer_format(text, "%s", noise[below(COUNT(noise))]);
                buffer_append(text, &room[i], 1);
        }
}

static bool ends_match[2 * LONGEST_TEXT];

static bool ends_wrapped_line(struct bytes text, size_t last)
{
        size_t digits = 0;

        while (digits <= last && text.data[last - digits] != '.' &&
               (is_plain(text.data[last - digits]) || text.data[last - digits] == '+' ||
                text.data[last - digits] == '/'))
                digits++;
        bool is_hex = strspn(text.data + last + 1 - digits, "0123456789abcdefABCDEF") >= digits;
        return !ends_match[last] && (digits == 60 || digits == 76 || (digits == 64 && !is_hex));
}

struct seen {
        char bytes[2 * LONGEST_TEXT];
        size_t places[2 * LONGEST_TEXT], breaks[2 * LONGEST_TEXT], size;
};

static void look(struct bytes text, enum view view, struct seen *seen)
{
        enum colour_state colour = IN_TEXT;

        seen->size = seen->breaks[0] = 0;
        for (size_t at = 0; at < text.size; at++) {
                if (view != VIEW_RAW && !is_visible(&colour, text.data[at]))
                        continue;
                if (view == VIEW_UNWRAPPED && text.data[at] == '\n') {
                        seen->breaks[seen->size]++;
                        continue;
                }
                seen->bytes[seen->size] = text.data[at];
                seen->places[seen->size++] = at;
                seen->breaks[seen->size] = 0;
        }
}

static void mark_occurrences(struct bytes text, const struct seen *seen, struct pattern pattern, bool *hidden)
{
        char room[LONGEST_PATTERN + 1];

        pattern_write(&pattern, room, LONGEST_PATTERN);
        for (const char *at = seen->bytes;
             (at = memmem(at, seen->size - (size_t)(at - seen->bytes), room, pattern.size)); at++) {
                size_t first = (size_t)(at - seen->bytes), start = seen->places[first], i = 1;

                for (; i < pattern.size && seen->breaks[first + i] < 2; i++)
                        if (i <= 3 && seen->breaks[first + i] &&
                            !ends_wrapped_line(text, seen->places[first + i - 1]))
                                start = seen->places[first + i];
                if (i < pattern.size)
                        continue;
                ends_match[seen->places[first + i - 1]] = true;
                memset(hidden + start, true, seen->places[first + i - 1] + 1 - start);
        }
}

static void mark_all(const struct matcher *matcher, const struct bytes *secrets, size_t count,
                     struct bytes text, bool *hidden)
{
        static struct seen seen;

        memset(hidden, false, text.size);
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                look(text, view, &seen);
                for (size_t i = 0; i < matcher->views[view].count; i++)
                        mark_occurrences(text, &seen, matcher->views[view].items[i], hidden);
                for (size_t i = 0; view == VIEW_RAW && i < count; i++)
                        mark_occurrences(text, &seen,
                                         (struct pattern){ .part = &secrets[i], .form = &raw_form }, hidden);
        }
}

static void expect(const struct matcher *matcher, const struct bytes *secrets, size_t count,
                   struct bytes text, uint64_t limit, struct buffer *output)
{
        bool hidden[2 * LONGEST_TEXT];

        /* The first pass finds where matches end, on which their starts depend. */
        memset(ends_match, false, sizeof ends_match);
        for (int pass = 0; pass < 2; pass++)
                mark_all(matcher, secrets, count, text, hidden);
        for (size_t at = 0; at < MIN(text.size, limit); at++)
                if (!hidden[at])
                        buffer_append(output, text.data + at, 1);
                else if (!at || !hidden[at - 1])
                        buffer_format(output, REDACTED);
        output->size = MIN(output->size, limit);
}

static bool are_equal(const struct buffer *a, const struct buffer *b)
{
        return a->size == b->size && memcmp(buffer_bytes(a).data, buffer_bytes(b).data, a->size) == 0;
}

static void check_stream(const struct matcher *matcher, struct bytes text, uint64_t limit,
                         const struct buffer *expected)
{
        scoped_buffer struct buffer output = { 0 }, whole = { 0 };
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        cloche_error error;

        CHECK(redactor_create(matcher, limit, buffer_sink, &output, &redactor, &error) == 0);
        for (size_t at = 0, size, largest = (size_t)1 << below(15); at < text.size; at += size) {
                size = 1 + below(MIN(largest, text.size - at));
                CHECK(cloche_redactor_write(redactor, text.data + at, size, &error) == 0);
        }
        CHECK(cloche_redactor_finish(redactor, &error) == 0);
        CHECK(are_equal(&output, expected));
        CHECK(redact_text(matcher, text, &whole, &error) == 0);
        CHECK(limit != CLOCHE_NO_LIMIT || are_equal(&whole, expected));
}

static void check_case(const struct kernel *kernel)
{
        static const char *const alphabets[] = { "", "ab", "ab\n", "\033[1mK(B\r\na",
                                                 "abcdefghijklmnop0123 \n\"'<&/" };
        const char *alphabet = alphabets[below(COUNT(alphabets))];
        scoped_buffer struct buffer values = { 0 }, text = { 0 }, expected = { 0 };
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        struct bytes secrets[4];
        size_t count = 1 + below(COUNT(secrets)), shortest = 1 + below(34);
        uint64_t limit = below(4) ? CLOCHE_NO_LIMIT : below(LONGEST_TEXT / 4);
        cloche_error error;

        append_random(&values, alphabet, 200);
        for (size_t i = 0; i < count; i++)
                secrets[i] = (struct bytes){ values.data + below(100), shortest + below(1 + below(60)) };
        CHECK(matcher_create(secrets, count, &matcher, &error) == 0);
        matcher->sieve.kernel = kernel;
        for (size_t size = below(LONGEST_TEXT); text.size < size;) {
                append_random(&text, below(2) ? alphabet : "wxyz", below(1 + below(600)));
                append_disguised(&text, matcher);
        }
        expect(matcher, secrets, count, buffer_bytes(&text), limit, &expected);
        check_stream(matcher, buffer_bytes(&text), limit, &expected);
}

int main(int count, char **arguments)
{
        for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 500; left; left--) {
                check_case(&kernel_baseline);
#ifdef __x86_64__
                if (CPU_FEATURE_ACTIVE(AVX2))
                        check_case(&kernel_avx2);
                if (CPU_FEATURE_ACTIVE(AVX512_VBMI2))
                        check_case(&kernel_avx512);
#endif
        }
        return 0;
}
