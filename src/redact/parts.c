#include "redact/parts.h"

#include <sys/param.h>

#include "redact/forms.h"

enum {
        SHORTEST_TOKEN = 2 * SHORTEST_FRAGMENT,
        FRAGMENT_SIZE = 12,
        /* Neighbouring pieces share this much at least, so that their matches join in every form. */
        OVERLAP = 32,
        /* How far a cut may move to a better place. */
        LEEWAY = 16,
        FIRST_SLOT_COUNT = 64,
};

static bool has_forms(enum part_kind kind)
{
        return kind < PART_SHORT;
}

static uint32_t *find_slot(const struct parts *parts, const struct part *part)
{
        uint64_t hash = part->size;

        for (size_t at = 0; at < part->size; at += sizeof(uint64_t)) {
                uint64_t word = 0;

                memcpy(&word, part->data + at, MIN(sizeof word, part->size - at));
                hash = (hash ^ word) * 0x9e3779b97f4a7c15;
                hash ^= hash >> 32;
        }
        for (hash = hash * 0x9e3779b97f4a7c15 >> 32;; hash++) {
                uint32_t *slot = &parts->slots[hash & (parts->slot_count - 1)];
                const struct part *other = *slot ? &parts_items(parts)[*slot - 1] : NULL;

                if (!other ||
                    (other->size == part->size && memcmp(other->data, part->data, part->size) == 0 &&
                     (has_forms(part->kind) ? has_forms(other->kind) : other->kind == part->kind)))
                        return slot;
        }
}

static size_t capacity_of(size_t slot_count)
{
        return slot_count / 4 * 3;
}

/* The list holds no secret bytes and so need not be wiped. That lets realloc move a large one without
 * copying it. */
static bool make_room(struct parts *parts)
{
        if (parts->count < capacity_of(parts->slot_count))
                return true;
        free(take(parts->slots));
        parts->slot_count = MAX(2 * parts->slot_count, FIRST_SLOT_COUNT);

        struct part *items = realloc(parts->items, capacity_of(parts->slot_count) * sizeof *items);
        if (items) {
                parts->items = items;
                parts->slots = calloc(parts->slot_count, sizeof *parts->slots);
        }
        parts->arena.exhausted |= !parts->slots;
        for (uint32_t i = 0; parts->slots && i < parts->count; i++)
                *find_slot(parts, &parts->items[i]) = i + 1;
        return parts->slots != NULL;
}

static uint8_t shorter_fragment(uint8_t a, uint8_t b)
{
        return a && b ? MIN(a, b) : MAX(a, b);
}

static struct part *insert(struct parts *parts, struct part part)
{
        if (parts->arena.exhausted || !make_room(parts))
                return NULL;
        uint32_t *slot = find_slot(parts, &part);
        if (!*slot) {
                parts->items[parts->count++] = part;
                *slot = (uint32_t)parts_count(parts);
        }

        struct part *known = &parts_items(parts)[*slot - 1];
        known->kind = MIN(known->kind, part.kind);
        known->beginning = shorter_fragment(known->beginning, part.beginning);
        known->end = shorter_fragment(known->end, part.end);
        return known;
}

static bool is_token(struct bytes text)
{
        bool has_letter = false, has_digit = false;

        for (size_t at = 0; at < text.size; at++) {
                if ((unsigned char)text.data[at] <= ' ')
                        return false;
                has_digit |= is_digit(text.data[at]);
                has_letter |= is_letter(text.data[at]);
        }
        return text.size >= SHORTEST_TOKEN && has_letter && has_digit &&
               !memmem(text.data, text.size, "://", 3);
}

/* A place at or just before `at`, if possible neither within a character nor beside white space. At a
 * multiple of 3, the last piece has the whole's base64 padding. */
static size_t find_cut(struct bytes text, size_t at)
{
        size_t between_characters = 0;

        for (size_t cut = at; cut > at - LEEWAY; cut--) {
                if (is_continuation(text.data[cut]))
                        continue;
                if (cut % 3 == 0 && (unsigned char)text.data[cut] > ' ' &&
                    (unsigned char)text.data[cut - 1] > ' ')
                        return cut;
                between_characters = MAX(between_characters, cut);
        }
        return between_characters ? between_characters : at;
}

struct part *parts_add(struct parts *parts, struct bytes text, enum part_kind kind)
{
        size_t count =
                text.size <= LONGEST_PART ? 1 : howmany(text.size, LONGEST_PART - OVERLAP - 2 * LEEWAY - 1);
        uint8_t outer =
                has_forms(kind) && is_token(text) ? (uint8_t)MIN(FRAGMENT_SIZE, (text.size + 1) / 2) : 0;
        uint8_t inner = outer ? OVERLAP : 0;
        struct part *piece = NULL;

        for (size_t i = count; i--;) {
                size_t start = i ? find_cut(text, i * text.size / count) : 0;
                size_t end = i + 1 < count ? find_cut(text, (i + 1) * text.size / count + OVERLAP + LEEWAY)
                                           : text.size;

                piece = insert(parts,
                               (struct part){ .data = text.data + start,
                                              .size = (uint16_t)(end - start),
                                              .kind = (uint8_t)(i && kind == PART_SECRET ? PART_PIECE : kind),
                                              .beginning = i ? inner : outer,
                                              .end = i + 1 < count ? inner : outer });
        }
        return piece;
}

int parts_finish(struct parts *parts, cloche_error *error)
{
        free(take(parts->slots));
        return arena_check(&parts->arena, 0, error);
}

void parts_release(struct parts *parts)
{
        free(parts->slots);
        free(parts->items);
        arena_release(&parts->arena);
}
