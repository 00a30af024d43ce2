/* Growing bytes, wiped when they move or go, and followed by a NUL. As in an arena, running out of memory is
 * remembered: append freely, then call buffer_check. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "base/text.h"

struct buffer {
        char *data;
        size_t size, capacity;
        bool exhausted;
};

#define scoped_buffer scoped(buffer_release)

void buffer_release(struct buffer *buffer);
int buffer_check(const struct buffer *buffer, cloche_error *error);

/* Room for `size` more bytes, or NULL; buffer_commit then counts those that were written. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF(2);

/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

/* A cloche_sink that appends to the buffer given as its context. */
int buffer_sink(void *buffer, const void *data, size_t size);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
        return (struct bytes){ buffer->data ? buffer->data : "", buffer->size };
}
