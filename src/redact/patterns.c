#include "redact/patterns.h"

#include <stdlib.h>
#include <sys/param.h>

void pattern_write(struct pattern *pattern, char *room, size_t size)
{
        struct writer writer = { .capacity = size + 1 };

        pattern->text = writer.data = room;
        pattern->form->encode(pattern->form, *pattern->part, &writer);
        pattern->size = (uint32_t)MIN(writer.size, size);
        pattern->goes_on = writer.size > size;
}

static int compare(const void *left, const void *right)
{
        const struct pattern *a = left, *b = right;
        int order = memcmp(a->text, b->text, MIN(a->size, b->size));

        return order ? order : (int)(2 * a->size + a->goes_on) - (int)(2 * b->size + b->goes_on);
}

void patterns_sort(struct patterns *patterns)
{
        struct pattern *items = patterns->items;
        size_t kept = 0;

        if (patterns->count)
                qsort(items, patterns->count, sizeof *items, compare);
        for (size_t i = 0; i < patterns->count; i++)
                if (!kept || items[i].goes_on || compare(&items[kept - 1], &items[i]) != 0)
                        items[kept++] = items[i];
        patterns->count = kept;
}
