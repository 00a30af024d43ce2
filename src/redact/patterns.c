#include "redact/patterns.h"

#include <endian.h>
#include <sys/param.h>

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
        if (pattern->size > HEAD_SIZE)
                pattern->longer_text = room;
        else
                memcpy(pattern->head, room, HEAD_SIZE);
}

void pattern_write_head(struct pattern *pattern, const struct part *parts)
{
        char room[HEAD_SIZE + 1];

        pattern_write(pattern, parts, room, HEAD_SIZE);
}

static inline uint64_t first_bytes(const struct pattern *pattern)
{
        uint64_t bytes;

        memcpy(&bytes, pattern_text(pattern), sizeof bytes);
        return be64toh(bytes);
}

static int compare_rest(const struct pattern *a, const struct pattern *b)
{
        int order = memcmp(pattern_text(a), pattern_text(b), MIN(a->size, b->size));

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
                /* Any place will do that no ordinary order of the input favours. */
                struct pattern pivot = items[(count * 0x9e3779b97f4a7c15 >> 32) % (count - 1)];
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
