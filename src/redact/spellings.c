#include "redact/spellings.h"

#include <sys/param.h>

#include "base/scoped.h"
#include "base/span.h"
#include "redact/decoders.h"
#include "redact/keys.h"

enum {
        LONGEST_BYTE_SPELLING = sizeof(uint64_t) - 1,
        /* No byte has more. */
        SPELLINGS_PER_BYTE = 12,
        /* All forms together fill about half of them. */
        START_SLOTS = 4096,
        LAST_CODE = 0x10ffff,
};

#define NUMBER_PREFIX "\\uU&#x"

struct spelling_start {
        uint64_t text;
        struct spelling_range range;
};

static uint64_t packed(struct bytes text)
{
        uint64_t number = 1;

        for (size_t at = 0; at < text.size; at++)
                number = number << CHAR_BIT | (unsigned char)text.data[at];
        return number;
}

static int compare_spellings(const void *left, const void *right)
{
        const struct spelling *a = left, *b = right;

        return (a->text > b->text) - (a->text < b->text);
}

/* Its slot in the table, or an empty one. */
static struct spelling_start *find_start(const struct spellings *spellings, uint64_t text)
{
        for (uint64_t hash = text * 0x9e3779b97f4a7c15 >> 32;; hash++) {
                struct spelling_start *start = &spellings->starts[hash % START_SLOTS];

                if (start->text == text || !start->text)
                        return start;
        }
}

static struct spelling_range *add_start(struct spellings *spellings, uint64_t text)
{
        struct spelling_start *start = find_start(spellings, text);

        start->text = text;
        return &start->range;
}

static void list_forms(struct spellings *spellings)
{
        size_t count = 0;

        for (uint8_t number = 0; number < form_count(); number++) {
                if (!form_spells(form_at(number)))
                        continue;
                spellings->all |= (form_set)1 << count;
                spellings->wide |= (form_set)(form_at(number)->unicode != NULL) << count;
                spellings->raw |= (form_set)(number == FORM_RAW) << count;
                spellings->forms[count++] = number;
        }
}

/* Writes each spelling of `byte` to `items`, and returns their number. */
static size_t spell_byte(struct spellings *spellings, uint8_t byte, struct spelling *items)
{
        size_t count = 0;

        for (form_set rest = spellings->all; rest; rest &= rest - 1) {
                const struct form *form = form_at(spellings->forms[__builtin_ctzll(rest)]);
                char text[LONGEST_BYTE_SPELLING];
                struct writer writer = { .data = text, .capacity = sizeof text };
                size_t i = 0;

                form->encode(form, (struct bytes){ (const char *)&byte, 1 }, &writer);
                if (!writer.size || (form->loses_bytes && byte & 0x80 && byte != LOST_BYTE))
                        continue;
                items[count] = (struct spelling){ packed((struct bytes){ text, writer.size }), 0, byte };
                while (compare_spellings(&items[i], &items[count]))
                        i++;
                items[i].forms |= rest & -rest;
                count += i == count;
        }
        return count;
}

void spellings_build(struct spellings *spellings, struct arena *arena)
{
        struct spelling *items = arena_allocate(arena, sizeof *items * (UCHAR_MAX + 1) * SPELLINGS_PER_BYTE);
        size_t count = 0;

        *spellings = (struct spellings){ .starts = arena_allocate(arena,
                                                                  START_SLOTS * sizeof *spellings->starts) };
        if (!items || !spellings->starts)
                return;
        list_forms(spellings);
        for (unsigned byte = 0; byte <= UCHAR_MAX; byte++)
                count += spell_byte(spellings, (uint8_t)byte, items + count);
        qsort(items, count, sizeof *items, compare_spellings);
        for (const struct spelling *item = items; item < items + count; item++) {
                struct spelling_range *range = add_start(spellings, item->text);

                range->first = range->first ?: item;
                range->end = item + 1;
                for (uint64_t text = item->text >> CHAR_BIT; text > 1; text >>= CHAR_BIT)
                        add_start(spellings, text)->longer |= item->forms;
        }
}

struct spelling_range spellings_find(const struct spellings *spellings, uint64_t latest, size_t size)
{
        if (size > LONGEST_BYTE_SPELLING)
                return (struct spelling_range){ 0 };
        const uint64_t one = UINT64_C(1) << CHAR_BIT * size;
        return find_start(spellings, one | (latest & (one - 1)))->range;
}

/* The number in an escape or a reference. It may be wrong, since an encoder has the last word. */
static uint32_t guess_code(struct bytes text)
{
        char copy[LONGEST_SPELLING + 1] = "", *next;
        const char *digits = memcpy(copy, text.data, text.size);

        digits += strspn(digits, NUMBER_PREFIX);
        unsigned long code = strtoul(digits, &next, digits > copy && digits[-1] == '#' ? 10 : 16);
        /* JSON writes two halves, as UTF-16 does. */
        if (*next == '\\' && next[1])
                code = 0x10000 + ((code & 0x3ff) << 10) + (strtoul(next + 2, NULL, 16) & 0x3ff);
        return (uint32_t)MIN(code, LAST_CODE);
}

form_set spellings_read_wide(const struct spellings *spellings, form_set forms, struct bytes text,
                             struct writer *character)
{
        if (*text.data & 0x80)
                encode_raw(NULL, text, character);
        else if (text.size >= strlen("\\u0080") && (*text.data == '\\' || text.data[text.size - 1] == ';'))
                character->size = (size_t)(put_utf8(character->data, guess_code(text)) - character->data);
        const struct bytes value = { character->data, character->size };
        form_set found = 0;

        if (value.size < 2 || utf8_character_size(value) != value.size)
                return 0;
        for (form_set rest = forms & spellings->wide; rest; rest &= rest - 1) {
                const struct form *form = form_at(spellings->forms[__builtin_ctzll(rest)]);
                char room[LONGEST_SPELLING];
                struct writer writer = { .data = room, .capacity = sizeof room };

                form->encode(form, value, &writer);
                if (writer.size == text.size && memcmp(room, text.data, text.size) == 0)
                        found |= rest & -rest;
        }
        return found;
}

bool may_start_wide_spelling(struct bytes text)
{
        const char last = text.data[text.size - 1];

        if (*text.data & 0x80)
                return text.size < LONGEST_CHARACTER && last & 0x80;
        if (text.size == 1)
                return last == '\\' || last == '&';
        return text.size < LONGEST_SPELLING && is_one_of(text.data[1], *text.data == '&' ? "#" : "uU") &&
               (is_hex_digit(last) || is_one_of(last, NUMBER_PREFIX));
}
