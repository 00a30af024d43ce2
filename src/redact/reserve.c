#include "redact/reserve.h"

#include <sys/param.h>

static bool has_invisible(struct bytes text)
{
        return memchr(text.data, ESCAPE, text.size) || memchr(text.data, '\r', text.size);
}

static struct bytes encoded(uint8_t number, struct bytes value, char *room, size_t capacity)
{
        struct writer writer = { .data = room, .capacity = capacity };

        form_at(number)->encode(form_at(number), value, &writer);
        return (struct bytes){ room, writer.size };
}

static int compare_spares(const void *left, const void *right)
{
        const struct spare *a = left, *b = right;

        return memcmp(a->data, b->data, MIN(a->size, b->size)) ?: a->size - b->size;
}

/* `room` has the size of all items that need a copy. */
static void add_copies(struct reserve *reserve, char *room)
{
        struct spare *copies = reserve->items + reserve->count;

        for (const struct spare *item = reserve->items; item < copies; item++) {
                const struct bytes text = { item->data, item->size };

                if (!has_invisible(text))
                        continue;
                const size_t size = encoded(FORM_VISIBLE, text, room, text.size).size;
                copies[reserve->copies++] = (struct spare){ room, (uint16_t)size };
                room += size;
        }
        qsort(copies, reserve->copies, sizeof *copies, compare_spares);
}

void reserve_build(struct reserve *reserve, struct parts *parts)
{
        const struct part *first = parts_items(parts), *end = first + parts_count(parts);
        size_t count = 0, copied_size = 0;

        for (const struct part *part = first; part < end; part++) {
                const bool needs_copy = part->is_spare && has_invisible(part_bytes(part));

                count += (size_t)part->is_spare + needs_copy;
                copied_size += needs_copy ? part->size : 0;
        }
        if (!count ||
            !(reserve->items = arena_allocate(&parts->arena, count * sizeof *reserve->items + copied_size)))
                return;
        reserve->shortest = LONGEST_PART;
        for (const struct part *part = first; part < end; part++)
                if (part->is_spare) {
                        reserve->items[reserve->count++] = (struct spare){ part->data, part->size };
                        reserve->shortest = MIN(reserve->shortest, part->size);
                }
        qsort(reserve->items, reserve->count, sizeof *reserve->items, compare_spares);
        add_copies(reserve, (char *)(reserve->items + count));
        spellings_build(&reserve->spellings, &parts->arena);
}

/* Whether a form writes `value` as another does its visible bytes. */
static bool is_written_like_visible(struct bytes value, uint8_t form, uint8_t other)
{
        char visible[LONGEST_PART], rooms[2][LONGEST_PATTERN];
        const struct bytes copy = encoded(FORM_VISIBLE, value, visible, sizeof visible),
                           a = encoded(form, value, rooms[0], LONGEST_PATTERN),
                           b = encoded(other, copy, rooms[1], LONGEST_PATTERN);
        const bool is_same = a.size == b.size && memcmp(a.data, b.data, a.size) == 0;

        explicit_bzero(visible, copy.size);
        explicit_bzero(rooms[0], a.size);
        explicit_bzero(rooms[1], b.size);
        return is_same;
}

static bool drops(uint8_t form, struct bytes value, char byte)
{
        return memchr(value.data, byte, value.size) &&
               !encoded(form, (struct bytes){ &byte, 1 }, &(char){ 0 }, 1).size;
}

bool reserve_covers(const struct part *part, const struct pattern *pattern)
{
        const uint8_t form = pattern->form;
        const struct bytes value = part_bytes(part);

        /* Readings know no fragments of tokens. What a pause releases depends on the size of a short text
         * with a line break. */
        if (form == FORM_END || pattern->beginning ||
            (form < FORM_FIRST_ENCODED && !pattern->goes_on && memchr(pattern->head, '\n', pattern->size)))
                return false;
        /* A piece's patterns tell echo.c where in its secret the stream is. */
        if (form < FORM_FIRST_ENCODED || form_at(form)->view == VIEW_UNWRAPPED)
                return part->kind != PART_PIECE;
        if (!form_spells(form_at(form)))
                return is_written_like_visible(value, form, FORM_VISIBLE);
        if (form_at(form)->loses_bytes && !is_utf8(value))
                return false;
        return !has_invisible(value) || !(drops(form, value, ESCAPE) || drops(form, value, '\r')) ||
               is_written_like_visible(value, form, form);
}
