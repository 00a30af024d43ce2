#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_release(struct buffer *buffer)
{
        if (buffer->data)
                explicit_bzero(buffer->data, buffer->size);
        free(buffer->data);
        *buffer = (struct buffer){ 0 };
}

int buffer_check(const struct buffer *buffer, cloche_error *error)
{
        return buffer->exhausted ? fail_memory(error) : 0;
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
        if (buffer->exhausted)
                return NULL;
        if (buffer->capacity - buffer->size > size)
                return buffer->data + buffer->size;

        size_t needed = buffer->size + size + 64;
        struct buffer grown = { .size = buffer->size };
        grown.capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
        grown.data = malloc(grown.capacity);
        if (!grown.data) {
                buffer->exhausted = true;
                return NULL;
        }
        memcpy(grown.data, buffer_bytes(buffer).data, buffer->size);
        grown.data[grown.size] = '\0';
        buffer_release(buffer);
        *buffer = grown;
        return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
        buffer->size += size;
        buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
        char *room = size ? buffer_reserve(buffer, size) : NULL;

        if (!room)
                return;
        memcpy(room, data, size);
        buffer_commit(buffer, size);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
        va_end(arguments);

        char *room = buffer_reserve(buffer, size);
        if (!room)
                return;
        va_start(arguments, format);
        vsnprintf(room, size + 1, format, arguments);
        va_end(arguments);
        buffer_commit(buffer, size);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
        if (!size)
                return;
        buffer->size -= size;
        memmove(buffer->data, buffer->data + size, buffer->size);
        explicit_bzero(buffer->data + buffer->size, size);
}

int buffer_sink(void *buffer, const void *data, size_t size)
{
        buffer_append(buffer, data, size);
        if (!((struct buffer *)buffer)->exhausted)
                return 0;
        errno = ENOMEM;
        return -1;
}
