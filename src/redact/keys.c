#include "redact/keys.h"

#include <sys/param.h>

static const uint8_t final_forms[KEY_KINDS] = {
        [KEY_DUMPED] = FORM_DUMPED,
        [KEY_SPACES] = FORM_SPACES,
        [KEY_WORDS] = FORM_WORDS,
        [KEY_TRACED_WORDS] = FORM_TRACED_WORDS,
};

static bool loses(const struct form *form, const char *text)
{
        struct writer writer = { .data = &(char){ 0 }, .capacity = 1 };

        form->encode(form, bytes_of(text), &writer);
        return !writer.size;
}

enum key_kind key_kind_of(uint8_t number)
{
        const struct form *form = form_at(number);

        for (enum key_kind kind = 0; kind < KEY_KINDS; kind++)
                if (key_is_final(kind) && final_forms[kind] == number)
                        return kind;
        if (form->loses_bytes)
                return KEY_VALID;
        if (!form_spells(form) || !loses(form, "\033"))
                return KEY_WHOLE;
        if (!loses(form, "\033["))
                return KEY_UNCONTROLLED;
        return loses(form, "\r") ? KEY_VISIBLE : KEY_UNCOLOURED;
}

static bool is_kept(enum key_kind kind, enum colour_state *colour, char byte)
{
        if (kind == KEY_UNCONTROLLED)
                return byte != ESCAPE && byte != '\r';
        return is_visible(colour, byte) || (kind == KEY_UNCOLOURED && byte == '\r');
}

/* How many bytes at the start of `text` are neither ESC nor a carriage return. */
static size_t count_ordinary(struct bytes text)
{
        const char *escape = memchr(text.data, ESCAPE, text.size);
        const size_t size = escape ? (size_t)(escape - text.data) : text.size;
        const char *carriage_return = memchr(text.data, '\r', size);

        return carriage_return ? (size_t)(carriage_return - text.data) : size;
}

static size_t write_kept(enum key_kind kind, struct bytes part, char *room, size_t capacity)
{
        enum colour_state colour = IN_TEXT;
        size_t size = 0;

        for (size_t at = 0, after_kept = 0; at < part.size && size < capacity;) {
                if (!is_kept(kind, &colour, part.data[at])) {
                        at++;
                        continue;
                }
                if (after_kept < at && is_continuation(part.data[at]) && size && room[size - 1] & 0x80)
                        room[size++] = SEAM;

                const size_t most = MIN(part.size - at, capacity - size);
                const size_t kept =
                        most ? 1 + count_ordinary((struct bytes){ part.data + at + 1, most - 1 }) : 0;
                memcpy(room + size, part.data + at, kept);
                size += kept;
                after_kept = at += kept;
        }
        return size;
}

static size_t write_valid(struct bytes part, char *room, size_t capacity)
{
        const size_t size = MIN(part.size, capacity);

        memcpy(room, part.data, size);
        for (size_t at = 0, width; at < size; at += MAX(width, 1)) {
                width = room[at] & 0x80
                                ? utf8_character_size((struct bytes){ part.data + at, part.size - at })
                                : 1;
                if (!width)
                        room[at] = (char)LOST_BYTE;
        }
        return size;
}

struct bytes key_write(enum key_kind kind, struct bytes part, char *room, size_t capacity)
{
        if (key_may_have_seams(kind))
                return (struct bytes){ room, write_kept(kind, part, room, capacity) };
        if (kind == KEY_VALID)
                return (struct bytes){ room, write_valid(part, room, capacity) };

        const struct form *form = form_at(kind == KEY_WHOLE ? FORM_RAW : final_forms[kind]);
        struct writer writer = { .data = room, .capacity = capacity };
        form->encode(form, part, &writer);
        return (struct bytes){ room, writer.size };
}
