#include "base/wire.h"

static const char *consume(struct wire *wire, size_t size)
{
        const char *data = wire->unread.data;

        if (wire->broken || size > wire->unread.size) {
                wire->broken = true;
                return NULL;
        }
        wire->unread = (struct bytes){ data + size, wire->unread.size - size };
        return data;
}

void wire_raw(struct wire *wire, void *data, size_t size)
{
        const char *received = wire->arena ? consume(wire, size) : NULL;

        if (received)
                memcpy(data, received, size);
        if (!wire->arena)
                buffer_append(&wire->written, data, size);
}

void wire_string(struct wire *wire, const char **text)
{
        size_t size = !wire->arena && *text ? strlen(*text) + 1 : 0;

        wire_value(wire, &size);
        if (wire->arena)
                *text = size ? consume(wire, size) : NULL;
        else
                buffer_append(&wire->written, *text, size);
}

void wire_count(struct wire *wire, void *items, size_t *count, size_t item_size)
{
        wire_value(wire, count);
        if (!wire->arena)
                return;
        void *room = *count <= wire->unread.size ? arena_allocate(wire->arena, *count * item_size) : NULL;
        memcpy(items, &room, sizeof room);
        if (!room) {
                wire->broken = true;
                *count = 0;
        }
}

void wire_strings(struct wire *wire, string_list *list)
{
        wire_list(wire, list);
        list_each (text, list)
                wire_string(wire, text);
        if (wire->arena)
                list->capacity = list->count;
}

void wire_descriptor(struct wire *wire, int *fd)
{
        struct descriptors *passed = &wire->descriptors;
        bool present = !wire->arena && *fd >= 0;

        wire_value(wire, &present);
        if (wire->arena)
                *fd = -1;
        if (!present)
                return;
        if (wire->arena && wire->descriptors_read < passed->count)
                *fd = passed->items[wire->descriptors_read++];
        else if (!wire->arena && passed->count < MAXIMUM_PASSED_FDS)
                passed->items[passed->count++] = *fd;
        else
                wire->broken = true;
}

void describe_descriptor(struct wire *wire, void *fd)
{
        wire_descriptor(wire, fd);
}
