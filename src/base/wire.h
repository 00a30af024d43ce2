/* Structures as bytes and descriptors, for two processes of one build. One function describes each structure,
 * and the same calls write it on one side and read it on the other. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum {
        MAXIMUM_PASSED_FDS = 16,
};

struct descriptors {
        int items[MAXIMUM_PASSED_FDS];
        size_t count;
};

struct wire {
        struct buffer written;
        struct arena *arena; /* set when reading; it then owns all that was read */
        struct bytes unread;
        struct descriptors descriptors;
        size_t descriptors_read;
        bool broken;
};

typedef void (*wire_description)(struct wire *wire, void *object);

void wire_raw(struct wire *wire, void *data, size_t size);
void wire_string(struct wire *wire, const char **text); /* may be NULL */
void wire_strings(struct wire *wire, string_list *list);
void wire_descriptor(struct wire *wire, int *fd); /* may be -1 */
void wire_count(struct wire *wire, void *items, size_t *count, size_t item_size);

/* For a message that is one descriptor. */
void describe_descriptor(struct wire *wire, void *fd);

#define wire_value(wire, pointer) wire_raw(wire, pointer, sizeof *(pointer))
/* Only the list's size; its items follow one by one. */
#define wire_list(wire, list) wire_count(wire, &(list)->items, &(list)->count, sizeof *(list)->items)

static inline void wire_release(struct wire *wire)
{
        buffer_release(&wire->written);
}
