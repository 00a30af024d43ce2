/* Random secrets, texts, cuts and limits against a brute-force search, with every kernel of this processor.
 * It needs only libc, so that it can be built for another architecture. */
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "brute_force.h"
#include "chance.h"
#include "disguises.h"

uint64_t seed = 1;

static void check_stream(struct trial *trial, const struct matcher *matcher, uint64_t limit)
{
        scoped_buffer struct buffer output = { 0 }, expected = { 0 };
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        struct bytes text = trial->text;
        cloche_error error;

        CHECK(redactor_create(matcher, limit, buffer_sink, &output, &redactor, &error) == 0);
        for (size_t at = 0, size, largest = (size_t)1 << below(15); at < text.size; at += size) {
                size = 1 + below(MIN(largest, text.size - at));
                trial->starts_write[at] = true;
                CHECK(cloche_redactor_write(redactor, text.data + at, size, &error) == 0);
        }
        CHECK(cloche_redactor_finish(redactor, &error) == 0);
        expect(trial, limit, &expected);
        CHECK(are_equal(&output, &expected));
}

static void check_whole(struct trial *trial, const struct matcher *matcher)
{
        scoped_buffer struct buffer output = { 0 }, expected = { 0 };

        memset(trial->starts_write, false, sizeof trial->starts_write);
        CHECK(redact_text(matcher, trial->text, &output, NULL) == 0);
        expect(trial, CLOCHE_NO_LIMIT, &expected);
        CHECK(are_equal(&output, &expected));
}

static void choose_secrets(struct trial *trial, const struct buffer *values)
{
        const size_t shortest = 1 + below(34);

        trial->secret_count = 1 + below(COUNT(trial->secrets));
        for (size_t i = 0; i < trial->secret_count; i++)
                trial->secrets[i] = (struct bytes){ values->data + below(100),
                                                    shortest + below(1 + below(below(40) ? 60 : 2800)) };
        /* A secret of nothing but line breaks shows where it is the final line break of another. */
        for (size_t i = 0; trial->secret_count > 1 && i < trial->secret_count; i++)
                trial->secrets[i].size =
                        MAX(trial->secrets[i].size, strspn(trial->secrets[i].data, "\r\n") + 1);
}

/* Its values are parts that can go into the reserve, and many of them start alike. */
static void append_list(struct buffer *list, const char *alphabet)
{
        static const char *const wide[] = { "ä", "é", "漢", "😀", "\u2028", "\u00a0" };
        scoped_buffer struct buffer value = { 0 };
        const bool has_wide = !below(3);

        for (size_t left = 1 + below(8); left; left--) {
                value.size = below(value.size + 1);
                for (size_t size = 6 + below(20); value.size < size;)
                        if (has_wide && !below(4))
                                buffer_format(&value, "%s", wide[below(COUNT(wide))]);
                        else
                                append_random(&value, alphabet, 1);
                buffer_format(list, "KEY=");
                buffer_append(list, value.data, value.size);
                buffer_format(list, "\n");
        }
}

static struct matcher *make_matcher(const struct trial *trial, size_t guesses, bool spares_all)
{
        struct secret guessed[] = { { .name = "A_KEY", .value = bytes_of("abba") },
                                    { .name = "DATABASE_PASSWORD", .value = bytes_of("604800") } };
        struct matcher *matcher;

        CHECK(matcher_build((struct matcher_sources){ .values = trial->secrets,
                                                      .value_count = trial->secret_count,
                                                      .guessed = { guessed, guesses, 0 } },
                            spares_all, &matcher, NULL) == 0);
        return matcher;
}

/* What is expected follows from the patterns. A matcher that uses its reserve instead must hide the same. */
static void check_case(const struct kernel *kernel)
{
        static const char *const alphabets[] = {
                "",
                "ab",
                "ab\n",
                "a1",
                "\033[1mK(B\r\na",
                "abcxyzABC0123",
                "abcdefghijklmnop0123 \n\"'<&/",
                "a20% +\\n'\"&;~?\t",
                "\303\251\377\033[m\r <'a",
        };
        static struct trial trial;
        const char *alphabet = alphabets[below(COUNT(alphabets))];
        const size_t guesses = below(3);
        const bool has_list = !below(3);
        scoped_buffer struct buffer values = { 0 }, list = { 0 }, text = { 0 };

        append_random(&values, alphabet, 3000);
        choose_secrets(&trial, &values);
        if (has_list) {
                append_list(&list, alphabet);
                trial.secrets[0] = buffer_bytes(&list);
        }
        scoped(matcher_free_pointer) struct matcher *matcher = make_matcher(&trial, guesses, false),
                                                    *tested = make_matcher(&trial, guesses,
                                                                           below(has_list ? 4 : 2));
        tested->sieve.kernel = kernel;
        if (!below(4))
                tested->allowance = below(20000);
        for (size_t size = below(LONGEST_TEXT); text.size < size;) {
                append_random(&text, below(2) ? alphabet : below(4) ? "wxyz" : "0a :", below(1 + below(600)));
                append_disguised(&text, matcher);
        }
        trial.matcher = matcher;
        trial.text = buffer_bytes(&text);
        check_whole(&trial, tested);
        check_stream(&trial, tested, below(4) ? CLOCHE_NO_LIMIT : below(LONGEST_TEXT / 4));
}

int main(int count, char **arguments)
{
        for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 500; left; left--) {
                check_case(&kernel_baseline);
#ifdef __x86_64__
                if (CPU_FEATURE_ACTIVE(AVX2))
                        check_case(&kernel_avx2);
                if (CPU_FEATURE_ACTIVE(AVX512_VBMI2) && CPU_FEATURE_ACTIVE(GFNI))
                        check_case(&kernel_avx512);
#endif
        }
        return 0;
}
