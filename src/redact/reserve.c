#include "redact/reserve.h"

#include <sys/param.h>

enum {
        /* Most keys differ within so many bytes. */
        FIRST_COMPARED = 8,
        COMPARED_GROWTH = 4,
        /* Final keys are slow to write out, and longer parts are few enough to have patterns for them. */
        LONGEST_FINAL_KEY = 256,
};

static int compare_texts(struct bytes a, struct bytes b)
{
        return memcmp(a.data, b.data, MIN(a.size, b.size)) ?: (a.size > b.size) - (a.size < b.size);
}

static int compare_parts(const void *left, const void *right)
{
        return compare_texts(part_bytes(left), part_bytes(right));
}

static int compare_keys(enum key_kind a_kind, const struct part *a, enum key_kind b_kind,
                        const struct part *b)
{
        char rooms[2][LONGEST_PATTERN];

        for (size_t size = FIRST_COMPARED;; size = MIN(COMPARED_GROWTH * size, LONGEST_PATTERN)) {
                const struct bytes first = key_write(a_kind, part_bytes(a), rooms[0], size),
                                   second = key_write(b_kind, part_bytes(b), rooms[1], size);
                const int order = compare_texts(first, second);

                explicit_bzero(rooms[0], first.size);
                explicit_bzero(rooms[1], second.size);
                if (order || first.size < size || size == LONGEST_PATTERN)
                        return order;
        }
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

static form_set forms_of_shelf(const struct reserve *reserve, const struct shelf *shelf)
{
        const struct spellings *spellings = &reserve->spellings;
        form_set forms = 0;

        /* A part that loses nothing is only on the first shelf, so every form is read there. */
        if (shelf->kind == KEY_WHOLE)
                return spellings->all;
        if (key_is_final(shelf->kind))
                return spellings->raw;
        for (form_set rest = spellings->all; rest; rest &= rest - 1)
                if (shelf->kinds >> reserve->kinds[spellings->forms[__builtin_ctzll(rest)]] & 1)
                        forms |= rest & -rest;
        return forms;
}

static struct shelf *find_shelf(struct reserve *reserve, unsigned kinds)
{
        struct shelf *shelf = reserve->shelves;

        while (shelf->kinds && shelf->kinds != kinds)
                shelf++;
        if (!shelf->kinds) {
                *shelf = (struct shelf){ .shortest = LONGEST_PART,
                                         .kinds = kinds,
                                         .kind = (enum key_kind)__builtin_ctz(kinds) };
                shelf->forms = forms_of_shelf(reserve, shelf);
                reserve->shelf_count++;
        }
        return shelf;
}

void reserve_start(struct reserve *reserve, struct parts *parts)
{
        const size_t first = move_spares_back(parts);
        struct part *items = parts_items(parts) + first;

        if (first == parts_count(parts))
                return;
        *reserve = (struct reserve){ .items = items, .count = (uint32_t)(parts_count(parts) - first) };
        qsort(items, reserve->count, sizeof *items, compare_parts);
        spellings_build(&reserve->spellings, &parts->arena);
        for (uint8_t form = 0; form < form_count(); form++)
                reserve->kinds[form] = (uint8_t)key_kind_of(form);
}

/* Whether readings find all that this pattern of a spare part would. */
static bool covers(const struct part *part, const struct pattern *pattern, enum key_kind kind)
{
        const uint8_t form = pattern->form;

        /* Readings know no fragments of tokens. What a pause releases depends on the size of a short text
         * with a line break. */
        if (form == FORM_END || pattern->beginning ||
            (form < FORM_FIRST_ENCODED && !pattern->goes_on && memchr(pattern->head, '\n', pattern->size)))
                return false;
        if (key_is_final(kind))
                return part->size <= LONGEST_FINAL_KEY;
        /* A piece's patterns tell echo.c where in its secret the stream is. */
        return part->kind != PART_PIECE ||
               (form >= FORM_FIRST_ENCODED && form_at(form)->view != VIEW_UNWRAPPED);
}

static bool needs_shelf(const struct part *part, enum key_kind kind)
{
        /* With a seam for its only ESC, a key equals its part but is read differently. */
        if (kind == KEY_WHOLE || (key_may_have_seams(kind) && memchr(part->data, ESCAPE, part->size)))
                return true;
        if (!compare_keys(kind, part, KEY_WHOLE, part))
                return false;
        /* The keys with other white space often repeat the visible key or each other. */
        for (enum key_kind earlier = KEY_SPACES; earlier < kind; earlier++)
                if (!compare_keys(kind, part, earlier, part))
                        return false;
        return kind < KEY_SPACES || compare_keys(kind, part, KEY_VISIBLE, part);
}

/* The one with the lowest bit, and those of the others that give the same key. */
static unsigned first_alike(const struct part *part, unsigned kinds)
{
        const enum key_kind first = (enum key_kind)__builtin_ctz(kinds);
        unsigned alike = 1U << first;

        for (enum key_kind kind = first + 1; key_may_have_seams(first) && key_may_have_seams(kind); kind++)
                if (kinds >> kind & 1 && !compare_keys(first, part, kind, part))
                        alike |= 1U << kind;
        return alike;
}

static void shelve(struct reserve *reserve, const struct part *part, struct shelf *shelf)
{
        const uint32_t index = (uint32_t)(part - reserve->items);
        char room[LONGEST_PART];

        shelf->shortest = (uint16_t)key_write(shelf->kind, part_bytes(part), room, shelf->shortest).size;
        explicit_bzero(room, shelf->shortest);
        shelf->count++;
        if (shelf->kind == KEY_WHOLE)
                return;
        /* The memory is reserved at once, since growing would need it twice. */
        buffer_reserve(&shelf->indexes, (reserve->count - index) * sizeof index);
        buffer_append(&shelf->indexes, &index, sizeof index);
        reserve->copies++;
}

size_t reserve_add(struct reserve *reserve, const struct part *part, struct pattern *patterns, size_t count)
{
        unsigned kinds = 1U << KEY_WHOLE;
        size_t needed = 0;

        for (size_t i = 0; i < count; i++) {
                const enum key_kind kind = reserve->kinds[patterns[i].form];

                if (covers(part, &patterns[i], kind))
                        kinds |= 1U << kind;
                else
                        patterns_swap(&patterns[needed++], &patterns[i]);
        }
        for (enum key_kind kind = 0; kind < KEY_KINDS; kind++)
                if (kinds >> kind & 1 && !needs_shelf(part, kind))
                        kinds ^= 1U << kind;
        for (unsigned alike; kinds; kinds ^= alike) {
                alike = first_alike(part, kinds);
                shelve(reserve, part, find_shelf(reserve, alike));
        }
        return needed;
}

struct shelf_order {
        const struct part *items;
        enum key_kind kind;
};

static int compare_shelved(const void *left, const void *right, void *context)
{
        const struct shelf_order *order = context;

        return compare_keys(order->kind, &order->items[*(const uint32_t *)left], order->kind,
                            &order->items[*(const uint32_t *)right]);
}

int reserve_finish(struct reserve *reserve, cloche_error *error)
{
        for (size_t i = 1; i < reserve->shelf_count; i++) {
                struct shelf *shelf = &reserve->shelves[i];

                TRY(buffer_check(&shelf->indexes, error));
                qsort_r(shelf->indexes.data, shelf->count, sizeof(uint32_t), compare_shelved,
                        &(struct shelf_order){ reserve->items, shelf->kind });
        }
        return 0;
}

void reserve_release(struct reserve *reserve)
{
        for (size_t i = 0; i < reserve->shelf_count; i++)
                buffer_release(&reserve->shelves[i].indexes);
}
