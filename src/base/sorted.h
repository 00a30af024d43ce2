/* Finding a place in a sorted array. Unlike bsearch, this also answers if the key is not there. */
#pragma once

#include <stddef.h>

/* The index of the first item that does not sort before `key`, or `count`. `compare` gets an item and the
 * key. */
static inline size_t first_not_before(const void *key, const void *items, size_t count, size_t item_size,
                                      int (*compare)(const void *item, const void *key))
{
        size_t low = 0, high = count;

        while (low < high) {
                const size_t middle = low + (high - low) / 2;

                if (compare((const char *)items + middle * item_size, key) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

#define list_first_not_before(list, key, compare) \
        first_not_before(key, (list)->items, (list)->count, sizeof *(list)->items, compare)
