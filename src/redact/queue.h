/* Bytes that join at the back and leave at the front, each at a constant cost. */
#pragma once

#include "base/buffer.h"

struct queue {
        struct buffer buffer;
        size_t front;
};

static inline struct bytes queue_bytes(const struct queue *queue)
{
        struct bytes all = buffer_bytes(&queue->buffer);

        return (struct bytes){ all.data + queue->front, all.size - queue->front };
}

static inline void queue_drop(struct queue *queue, size_t size)
{
        queue->front += size;
        if (2 * queue->front < queue->buffer.size)
                return;
        buffer_drop(&queue->buffer, queue->front);
        queue->front = 0;
}
