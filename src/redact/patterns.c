#include "redact/patterns.h"

#include <endian.h>
#include <sys/param.h>

static void keep_text(struct pattern *pattern, const char *text, const char *trunk)
{
        if (pattern->size <= HEAD_SIZE) {
                memcpy(pattern->head, text, HEAD_SIZE);
                return;
        }
        pattern->trunk = trunk;
        memcpy(pattern->tail, text + pattern->size - TAIL_SIZE, TAIL_SIZE);
}

void pattern_write(struct pattern *pattern, const struct part *parts, char *room, size_t size)
{
        const struct part *part = &parts[pattern->part];
        const struct form *form = form_at(pattern->form);
        struct bytes value = part_bytes(part);
        struct writer writer = { .data = room, .capacity = size + 1 };

        if (pattern->form == FORM_END)
                value = (struct bytes){ value.data + value.size - part->end, part->end };
        memset(room, 0, HEAD_SIZE);
        form->encode(form, value, &writer);
        pattern->size = (uint16_t)MIN(writer.size, size);
        pattern->goes_on = writer.size > size;
        keep_text(pattern, room, room);
}

void pattern_write_along(struct pattern *pattern, const struct part *parts, char *room, struct bytes trunk)
{
        size_t common = 0;

        pattern_write(pattern, parts, room, MIN(trunk.size + TAIL_SIZE, LONGEST_PATTERN));
        size_t most = MIN(pattern->size, trunk.size);
        while (common + TAIL_SIZE <= most && memcmp(room + common, trunk.data + common, TAIL_SIZE) == 0)
                common += TAIL_SIZE;
        while (common < most && room[common] == trunk.data[common])
                common++;
        if (pattern->size > common + TAIL_SIZE) {
                pattern->size = (uint16_t)(common + TAIL_SIZE);
                pattern->goes_on = true;
        }
        keep_text(pattern, room, trunk.data);
}

void pattern_write_head(struct pattern *pattern, const struct part *parts)
{
        char room[HEAD_SIZE + 1];

        pattern_write(pattern, parts, room, HEAD_SIZE);
}

/* Returns false if the pattern is too short to be told from chance. */
static bool pattern_make(struct pattern *pattern, const struct part *parts, uint32_t part, uint8_t form)
{
        *pattern = (struct pattern){ .part = part,
                                     .form = form,
                                     .beginning = form == FORM_VISIBLE ? parts[part].beginning & 0x7f : 0 };
        pattern_write_head(pattern, parts);
        return pattern->size >= SHORTEST_PART || form == FORM_RAW || form == FORM_NAMED ||
               form == FORM_FRAMED;
}

/* Whether dropping colour and carriage returns could spoil an occurrence of `part`. */
static bool needs_raw_view(struct bytes part)
{
        if (memchr(part.data, ESCAPE, part.size) || memchr(part.data, '\r', part.size))
                return true;
        for (enum colour_state before = AFTER_ESCAPE; before <= AFTER_PARENTHESIS; before++) {
                enum colour_state state = before;

                if (!is_visible(&state, part.data[0]))
                        return true;
        }
        return false;
}

size_t forms_of_part(const struct part *part, struct escapes_memo *memo, uint8_t forms[MOST_FORMS])
{
        size_t count = 0;

        if (part->kind == PART_NAMED || part->kind == PART_FRAMED) {
                forms[count++] = part->kind == PART_NAMED ? FORM_NAMED : FORM_FRAMED;
        } else if (part->kind == PART_SHORT || part->size < SHORTEST_PART) {
                forms[count++] = FORM_RAW;
        } else {
                if (needs_raw_view(part_bytes(part)))
                        forms[count++] = FORM_RAW;
                forms[count++] = FORM_VISIBLE;
                if (part->end)
                        forms[count++] = FORM_END;
                count += forms_of(part_bytes(part), memo, forms + count);
        }
        return count;
}

size_t patterns_of_part(struct pattern patterns[MOST_FORMS], const struct part *parts, uint32_t part,
                        struct escapes_memo *memo)
{
        uint8_t forms[MOST_FORMS];
        size_t count = 0;

        for (size_t i = 0, most = forms_of_part(&parts[part], memo, forms); i < most; i++)
                count += pattern_make(&patterns[count], parts, part, forms[i]);
        return count;
}

static inline uint64_t first_bytes(const struct pattern *pattern)
{
        uint64_t bytes;

        memcpy(&bytes, pattern->size > HEAD_SIZE ? pattern->trunk : pattern->head, sizeof bytes);
        return be64toh(bytes);
}

/* Both start with the same head, and agree with their trunk up to the first tail. */
static int compare_tails(const struct pattern *a, const struct pattern *b, size_t common)
{
        int order = 0;

        for (size_t at = common - TAIL_SIZE; at < common && !order; at++)
                order = (unsigned char)pattern_byte(a, at) - (unsigned char)pattern_byte(b, at);
        return order;
}

static int compare_rest(const struct pattern *a, const struct pattern *b)
{
        size_t common = MIN(a->size, b->size);
        int order = MAX(a->size, b->size) <= HEAD_SIZE ? memcmp(a->head, b->head, common)
                                                       : compare_tails(a, b, common);

        return order ? order : (2 * a->size + a->goes_on) - (2 * b->size + b->goes_on);
}

static inline bool precedes(const struct pattern *a, const struct pattern *b)
{
        return first_bytes(a) == first_bytes(b) ? compare_rest(a, b) < 0 : first_bytes(a) < first_bytes(b);
}

/* A quicksort. qsort would double the memory, and leave the copy with its pieces of secrets unwiped. */
void patterns_order(struct pattern *items, size_t count)
{
        while (count > 1) {
                struct pattern pivot = items[any_index(count - 1)];
                size_t low = 0, high = count - 1;

                for (;; low++, high--) {
                        while (precedes(&items[low], &pivot))
                                low++;
                        while (precedes(&pivot, &items[high]))
                                high--;
                        if (low >= high)
                                break;
                        patterns_swap(&items[low], &items[high]);
                }
                size_t left = high + 1, right = count - left;

                /* Recursion into the smaller side keeps the stack shallow. */
                patterns_order(left < right ? items : items + left, MIN(left, right));
                items += left < right ? left : 0;
                count = MAX(left, right);
        }
}

/* The forms before FORM_FIRST_ENCODED carry a meaning besides their text, so only the others can be
 * dropped. */
static bool repeats(const struct pattern *pattern, const struct pattern *before)
{
        return !pattern->goes_on && pattern->form >= FORM_FIRST_ENCODED && before->form != FORM_FRAMED &&
               compare_rest(before, pattern) == 0;
}

void patterns_sort(struct patterns *patterns)
{
        struct pattern *items = patterns->items;
        size_t kept = 0;

        patterns_order(items, patterns->count);
        for (size_t i = 0; i < patterns->count; i++)
                if (!kept || !repeats(&items[i], &items[kept - 1]))
                        items[kept++] = items[i];
        patterns->count = kept;
}
