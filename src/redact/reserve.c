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

static int compare_parts(const void *left, const void *right)
{
        const struct part *a = left, *b = right;

        return memcmp(a->data, b->data, MIN(a->size, b->size)) ?: a->size - b->size;
}

/* Returns how many come before them. */
static size_t move_spares_back(struct parts *parts)
{
        struct part *items = parts_items(parts);
        size_t others = 0;

        for (size_t i = 0; i < parts_count(parts); i++) {
                const struct part part = items[i];

                if (part.is_spare)
                        continue;
                items[i] = items[others];
                items[others++] = part;
        }
        return others;
}

static void add_copies(struct parts *parts, size_t first, size_t end)
{
        size_t size = 0;

        for (const struct part *part = parts_items(parts) + first; part < parts_items(parts) + end; part++)
                size += has_invisible(part_bytes(part)) ? part->size : 0;
        char *room = size ? arena_allocate(&parts->arena, size) : NULL;

        for (size_t i = first; room && i < end; i++) {
                const struct bytes text = part_bytes(&parts_items(parts)[i]);

                if (!has_invisible(text))
                        continue;
                const struct part copy = {
                        .data = room,
                        .size = (uint16_t)encoded(FORM_VISIBLE, text, room, text.size).size,
                        .kind = PART_COPY
                };
                buffer_append(&parts->list, &copy, sizeof copy);
                room += copy.size;
        }
        parts->arena.exhausted |= parts->list.exhausted;
}

void reserve_build(struct reserve *reserve, struct parts *parts)
{
        const size_t first = move_spares_back(parts), end = parts_count(parts);

        if (first == end)
                return;
        add_copies(parts, first, end);
        struct part *items = parts_items(parts) + first;
        *reserve = (struct reserve){ .items = items,
                                     .count = (uint32_t)(end - first),
                                     .copies = (uint32_t)(parts_count(parts) - end),
                                     .shortest = LONGEST_PART };
        for (size_t i = 0; i < reserve->count; i++)
                reserve->shortest = MIN(reserve->shortest, items[i].size);
        qsort(items, reserve->count, sizeof *items, compare_parts);
        qsort(items + reserve->count, reserve->copies, sizeof *items, compare_parts);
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
