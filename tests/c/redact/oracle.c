/* Random secrets, texts, cuts and limits against a brute-force search, with every kernel of this processor.
 * It needs only libc, so that it can be built for another architecture. */
#include <stdio.h>
#include <sys/param.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "redact/cells.h"
#include "redact/dump.h"
#include "redact/matcher.h"

#define CHECK(condition) \
        ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

enum {
        LONGEST_TEXT = 10000,
        TEXT_ROOM = 24 * LONGEST_TEXT,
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

/* As od, xxd, hexdump and openssl lay it out, and in ways that mix theirs. */
static void append_dumped(struct buffer *text, struct bytes value)
{
        static const char *const row_ends[] = { "\n", "\n    ", "\r\n0000020 ", "  |a1 b2|\n00000010  ",
                                                "  \033[31mab12\n00000010: " };
        const char *separator = below(3) ? " " : ":", *row_end = row_ends[below(COUNT(row_ends))];
        size_t width = below(2) ? 16 : 4 + below(16), group = 1 + below(2), before = below(20);

        for (size_t i = 0, size = before + value.size + below(3); i < size; i++) {
                buffer_format(text, "%02x",
                              i - before < value.size ? (unsigned char)value.data[i - before]
                                                      : (unsigned)below(256));
                if ((i + 1) % width == 0)
                        buffer_format(text, "%s", row_end);
                else if ((i + 1) % group == 0)
                        buffer_format(text, "%s%s", separator,
                                      i % width == 7 && group == 1 && below(2) ? " " : "");
        }
}

/* As plain od and hexdump lay it out. */
static void append_swapped(struct buffer *text, struct bytes value)
{
        bool is_octal = below(2), has_offsets = below(4);
        size_t before = below(20), word = 0;

        for (size_t i = 0, size = before + value.size + 1 + below(3); i < size; i++) {
                word = word >> 8 |
                       (i - before < value.size ? (unsigned char)value.data[i - before] : below(256)) << 8;
                if (i % 16 == 0)
                        buffer_format(text, has_offsets ? "\n%07zx" : "\n", i);
                if (i % 2)
                        buffer_format(text, is_octal ? " %06zo" : " %04zx", word);
        }
}

static void append_listed(struct buffer *text, struct bytes value)
{
        static const char *const joints[] = { "-", ", 0x", "\\x", "%", "', '0X", "\033[m," };
        const char *joint = joints[below(COUNT(joints))];

        for (size_t i = 0, rate = 1 + below(30); i < value.size; i++) {
                if (!below(rate))
                        buffer_format(text, ",\n%*s", (int)below(24), "");
                buffer_format(text, "%s%02X", joint, (unsigned char)value.data[i]);
        }
}

static void append_spread(struct buffer *text, struct bytes value)
{
        for (size_t i = 0, before = below(16); i < value.size; i++)
                buffer_format(text, (before + i) % 16 ? "   %c" : "\n0000020   %c", value.data[i]);
}

static void append_disguised(struct buffer *text, const struct matcher *matcher)
{
        static const char *const noise[] = { "\n",           "\r\n",  "\r",  "\033[01;31m\033[K",
                                             "\033(B\033[m", "\033[", "\n\n" };
        enum view view = (enum view)below(VIEW_COUNT);
        struct patterns patterns = matcher->entrances[view].patterns;
        char room[LONGEST_PATTERN + 1];

        if (!patterns.count)
                return;
        struct pattern pattern = patterns.items[below(patterns.count)];
        pattern_write(&pattern, patterns.parts, room, LONGEST_PATTERN);
        if (view == VIEW_DECODED)
                return append_dumped(text, (struct bytes){ room, pattern.size });
        if (view == VIEW_SWAPPED)
                return append_swapped(text, (struct bytes){ room, pattern.size });
        if (view == VIEW_CELLS)
                return append_spread(text, (struct bytes){ room, pattern.size });
        if (view == VIEW_LISTED)
                return append_listed(text, (struct bytes){ room, pattern.size });
        if (pattern.beginning && below(2)) {
                size_t start = below(pattern.size);

                return buffer_append(text, room + start, pattern.size - start);
        }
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

static bool match_ends[TEXT_ROOM];

static bool ends_wrapped_line(struct bytes text, size_t last)
{
        size_t digits = 0;

        while (digits <= last && text.data[last - digits] != '.' &&
               (is_plain(text.data[last - digits]) || text.data[last - digits] == '+' ||
                text.data[last - digits] == '/'))
                digits++;
        bool is_hex = strspn(text.data + last + 1 - digits, "0123456789abcdefABCDEF") >= digits;
        return !match_ends[last] && (digits == 60 || digits == 76 || (digits == 64 && !is_hex));
}

/* A view of the text. Each of its bytes stands from `places` to `ends` there. */
struct seen {
        char bytes[TEXT_ROOM];
        size_t places[TEXT_ROOM], ends[TEXT_ROOM], size;
        size_t breaks[TEXT_ROOM];  /* before it: 1 for a line break, more for what no match crosses */
        size_t columns[TEXT_ROOM]; /* in a dump, where the column of text after its row starts; or 0 */
};

struct trial {
        const struct matcher *matcher;
        struct bytes secrets[4], text;
        size_t secret_count;
        bool starts_write[TEXT_ROOM], hidden[TEXT_ROOM];
        bool in_column[TEXT_ROOM], ends_column[TEXT_ROOM]; /* colour is neither */
};

static void see(struct seen *seen, char byte, size_t place, size_t end)
{
        seen->bytes[seen->size] = byte;
        seen->places[seen->size] = place;
        seen->columns[seen->size] = 0;
        seen->ends[seen->size++] = end;
        seen->breaks[seen->size] = 0;
}

static void see_dumped(struct trial *trial, enum view view, struct seen *seen, struct dump *dump, size_t at,
                       size_t *row)
{
        char byte = at < trial->text.size ? trial->text.data[at] : '\n';
        struct dump_step step = dump_take(dump, byte, at);

        for (size_t i = 0; i < step.size; i++) {
                bool swaps = view == VIEW_SWAPPED;
                char value = (char)(dump_value(dump, step.size) >> 8 * (swaps ? i : step.size - 1 - i));

                if (swaps ? !dump->may_be_swapped : dump->is_octal)
                        seen->breaks[seen->size] += 2;
                else if (value != '\r')
                        see(seen, value, dump->places[swaps ? 0 : 2 * i],
                            dump->places[dump->is_octal ? 5
                                         : swaps        ? 3
                                                        : 2 * i + 1] +
                                    1);
        }
        seen->breaks[seen->size] += step.breaks_off ? 2 : 0;
        trial->in_column[at] = dump->phase == DUMP_COLUMN;
        trial->ends_column[at] = !trial->in_column[at];
        for (; *row < seen->size && (trial->in_column[at] || step.breaks_off || byte == '\n'); ++*row)
                seen->columns[*row] = trial->in_column[at] ? at : 0;
}

static void see_listed(struct seen *seen, struct hex_list *list, char byte, size_t at)
{
        enum list_step step = hex_list_take(list, byte, at);

        if (step == LIST_HAS_BYTE && list->value != '\r')
                see(seen, (char)list->value, list->place, at + 1);
        seen->breaks[seen->size] += step == LIST_BREAKS_OFF ? 2 : 0;
}

static void see_spread(struct seen *seen, struct cells *cells, char byte, size_t at)
{
        enum list_step step = cells_take(cells, byte);

        if (step == LIST_HAS_BYTE)
                see(seen, byte, at, at + 1);
        seen->breaks[seen->size] += step == LIST_BREAKS_OFF ? 2 : 0;
}

static void look(struct trial *trial, enum view view, struct seen *seen)
{
        enum colour_state colour = IN_TEXT;
        struct dump dump = { 0 };
        struct hex_list list = { 0 };
        struct cells cells = { 0 };
        size_t row = 0;

        seen->size = seen->breaks[0] = 0;
        for (size_t at = 0; at < trial->text.size; at++) {
                char byte = trial->text.data[at], *last = &seen->bytes[seen->size - (seen->size > 0)];

                if (view != VIEW_RAW && !is_visible(&colour, byte))
                        continue;
                if (view == VIEW_LISTED)
                        see_listed(seen, &list, byte, at);
                else if (view == VIEW_CELLS)
                        see_spread(seen, &cells, byte, at);
                else if (view >= VIEW_DECODED)
                        see_dumped(trial, view, seen, &dump, at, &row);
                else if (view == VIEW_UNWRAPPED && byte == '\n')
                        seen->breaks[seen->size]++;
                else if (view != VIEW_NAMED || is_plain(byte))
                        see(seen, byte, at, at + 1);
                else if (!seen->size || is_plain(*last))
                        see(seen, byte == '\n' ? '\n' : ' ', at, at + 1);
                else if (byte == '\n')
                        *last = '\n';
        }
        if (view == VIEW_DECODED || view == VIEW_SWAPPED)
                see_dumped(trial, view, seen, &dump, trial->text.size, &row);
}

static void hide(struct trial *trial, size_t start, size_t end)
{
        memset(trial->hidden + start, true, end - start);
}

static void hide_token_ends(struct trial *trial, size_t end)
{
        for (size_t i = 0; i < trial->matcher->ends.count; i++) {
                struct bytes token = part_bytes(&trial->matcher->ends.parts[trial->matcher->ends.tokens[i]]);

                for (size_t at = end;
                     at && token.size && trial->text.data[at - 1] == token.data[--token.size];) {
                        trial->hidden[--at] = true;
                        if (trial->starts_write[at])
                                break;
                }
        }
}

/* The bytes of `seen` from `first` to `last` are a match. */
static void hide_match(struct trial *trial, enum view view, const struct seen *seen, uint8_t form,
                       size_t first, size_t last)
{
        const char *text = trial->text.data;
        size_t start = seen->places[first], end = seen->ends[last], trimmed = end;

        if (form == FORM_FRAMED)
                return view == VIEW_VISIBLE ? hide(trial, seen->places[first + 1], seen->ends[last - 1])
                                            : (void)0;
        if (view == VIEW_NAMED) {
                for (first = last; is_plain(seen->bytes[first - 1]);)
                        first--;
                return hide(trial, seen->places[first], end);
        }
        if (view >= VIEW_DECODED) {
                for (size_t at = seen->columns[last]; at && !trial->ends_column[at]; at++)
                        trial->hidden[at] |= trial->in_column[at];
                return hide(trial, start, end);
        }
        for (size_t i = first + 1; i <= MIN(first + 3, last); i++)
                if (seen->breaks[i] && !ends_wrapped_line(trial->text, seen->places[i - 1]))
                        start = seen->places[i];
        match_ends[end - 1] = true;
        while (text[end - 1] == '\n' && trimmed > start &&
               (text[trimmed - 1] == '\n' || text[trimmed - 1] == '\r'))
                trimmed--;
        hide(trial, start, trimmed > start ? trimmed : end);
        if (form == FORM_END)
                hide_token_ends(trial, end);
}

static void hide_occurrences(struct trial *trial, enum view view, const struct seen *seen, struct bytes text,
                             uint8_t form, size_t least)
{
        for (const char *at = seen->bytes;
             (at = memmem(at, seen->size - (size_t)(at - seen->bytes), text.data, least)); at++) {
                size_t first = (size_t)(at - seen->bytes), size = 1;

                while (size < text.size && first + size < seen->size && at[size] == text.data[size] &&
                       seen->breaks[first + size] < 2)
                        if (++size >= least && size < text.size)
                                hide_match(trial, view, seen, form, first, first + size - 1);
                if (size == text.size)
                        hide_match(trial, view, seen, form, first, first + size - 1);
        }
}

static void hide_all(struct trial *trial)
{
        static struct seen seen;
        char room[LONGEST_PATTERN + 1];

        memset(trial->hidden, false, trial->text.size);
        memset(trial->in_column, false, trial->text.size);
        memset(trial->ends_column, false, trial->text.size);
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                struct patterns patterns = trial->matcher->entrances[view].patterns;

                look(trial, view, &seen);
                for (size_t i = 0; i < patterns.count; i++) {
                        struct pattern pattern = patterns.items[i];

                        pattern_write(&pattern, patterns.parts, room, LONGEST_PATTERN);
                        hide_occurrences(trial, view, &seen, (struct bytes){ room, pattern.size },
                                         pattern.form, pattern.beginning ? pattern.beginning : pattern.size);
                }
                for (size_t i = 0; view == VIEW_RAW && i < trial->secret_count; i++)
                        hide_occurrences(trial, view, &seen, trial->secrets[i], FORM_RAW,
                                         trial->secrets[i].size);
        }
}

static void expect(struct trial *trial, uint64_t limit, struct buffer *output)
{
        /* The first pass finds where matches end, on which their starts depend. */
        memset(match_ends, false, sizeof match_ends);
        for (int pass = 0; pass < 2; pass++)
                hide_all(trial);
        for (size_t at = 0; at < MIN(trial->text.size, limit); at++)
                if (!trial->hidden[at])
                        buffer_append(output, trial->text.data + at, 1);
                else if (!at || !trial->hidden[at - 1])
                        buffer_format(output, REDACTED);
        output->size = MIN(output->size, limit);
}

static bool are_equal(const struct buffer *a, const struct buffer *b)
{
        return a->size == b->size && memcmp(buffer_bytes(a).data, buffer_bytes(b).data, a->size) == 0;
}

static void check_stream(struct trial *trial, uint64_t limit)
{
        scoped_buffer struct buffer output = { 0 }, expected = { 0 };
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        struct bytes text = trial->text;
        cloche_error error;

        CHECK(redactor_create(trial->matcher, limit, buffer_sink, &output, &redactor, &error) == 0);
        for (size_t at = 0, size, largest = (size_t)1 << below(15); at < text.size; at += size) {
                size = 1 + below(MIN(largest, text.size - at));
                trial->starts_write[at] = true;
                CHECK(cloche_redactor_write(redactor, text.data + at, size, &error) == 0);
        }
        CHECK(cloche_redactor_finish(redactor, &error) == 0);
        expect(trial, limit, &expected);
        CHECK(are_equal(&output, &expected));
}

static void check_whole(struct trial *trial)
{
        scoped_buffer struct buffer output = { 0 }, expected = { 0 };

        memset(trial->starts_write, false, sizeof trial->starts_write);
        CHECK(redact_text(trial->matcher, trial->text, &output, NULL) == 0);
        expect(trial, CLOCHE_NO_LIMIT, &expected);
        CHECK(are_equal(&output, &expected));
}

static void check_case(const struct kernel *kernel)
{
        static const char *const alphabets[] = {
                "", "ab", "ab\n", "a1", "\033[1mK(B\r\na", "abcxyzABC0123", "abcdefghijklmnop0123 \n\"'<&/"
        };
        static struct trial trial;
        struct secret guessed[] = { { .name = "A_KEY", .value = bytes_of("abba") },
                                    { .name = "DATABASE_PASSWORD", .value = bytes_of("604800") } };
        const char *alphabet = alphabets[below(COUNT(alphabets))];
        scoped_buffer struct buffer values = { 0 }, text = { 0 };
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        size_t shortest = 1 + below(34);

        trial.secret_count = 1 + below(COUNT(trial.secrets));
        append_random(&values, alphabet, 3000);
        for (size_t i = 0; i < trial.secret_count; i++)
                trial.secrets[i] = (struct bytes){ values.data + below(100),
                                                   shortest + below(1 + below(below(40) ? 60 : 2800)) };
        /* A secret of nothing but line breaks shows where it is the final line break of another. */
        for (size_t i = 0; trial.secret_count > 1 && i < trial.secret_count; i++)
                trial.secrets[i].size = MAX(trial.secrets[i].size, strspn(trial.secrets[i].data, "\r\n") + 1);
        CHECK(matcher_of((struct matcher_sources){ .values = trial.secrets,
                                                   .value_count = trial.secret_count,
                                                   .guessed = { guessed, below(COUNT(guessed) + 1), 0 } },
                         &matcher, NULL) == 0);
        matcher->sieve.kernel = kernel;
        if (!below(4))
                matcher->allowance = below(20000);
        for (size_t size = below(LONGEST_TEXT); text.size < size;) {
                append_random(&text, below(2) ? alphabet : below(4) ? "wxyz" : "0a :", below(1 + below(600)));
                append_disguised(&text, matcher);
        }
        trial.matcher = matcher;
        trial.text = buffer_bytes(&text);
        check_whole(&trial);
        check_stream(&trial, below(4) ? CLOCHE_NO_LIMIT : below(LONGEST_TEXT / 4));
}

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

/* Passing over the echo of a long secret must give what searching it gives. */
static void check_echo(void)
{
        static const char *const alphabets[] = { "", "abcdef \n", "abcdefghijklmnopqrstuvwxyz\r\n" };
        scoped_buffer struct buffer secret = { 0 }, text = { 0 }, passed = { 0 }, searched = { 0 };
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;

        append_random(&secret, alphabets[below(COUNT(alphabets))], 50000);
        CHECK(matcher_create(&(struct bytes){ secret.data, secret.size }, 1, &matcher, NULL) == 0);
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

int main(int count, char **arguments)
{
        for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 500; left; left--) {
                if (left % 10 == 0)
                        check_echo();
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
