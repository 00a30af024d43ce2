/* How Cloche's processes talk: typed messages with descriptors, over a Unix socket of packets.
 *
 * A message is one packet, so it arrives whole or not at all, and several threads may send on one channel. A
 * large body travels in a file in memory, so no sender waits for its reader because of size. Each protocol
 * numbers its own types. */
#pragma once

#include "base/wire.h"

enum channel_wait {
        CHANNEL_WAIT,
        CHANNEL_NO_WAIT, /* gives EAGAIN instead */
        CHANNEL_PEEK,    /* the same for receiving, and leaves the message there */
};

struct message {
        unsigned type;
        struct bytes body;
        struct descriptors descriptors; /* close-on-exec; the message's until it is read */
        struct arena arena;
};

#define scoped_message scoped(message_release)

int channel_open(int *near, int *far, cloche_error *error);

/* A message whose body is plain bytes. Returns 0, or -1 with errno set. If the kernel has no memory for it,
 * the peer finds the channel's end in its place. Safe in a signal handler. */
int channel_send(int channel, unsigned type, const void *body, size_t size, enum channel_wait wait);

/* A message whose body is a structure. The sender keeps its copies of the descriptors in it. */
int channel_write(int channel, unsigned type, wire_description describe, void *object, cloche_error *error);

/* Fills an empty message. The error's number is EPIPE at the channel's end, and EAGAIN if nothing is there.
 */
int channel_receive(int channel, enum channel_wait wait, struct message *message, cloche_error *error);

/* Closes a descriptor whose last close is slow, and leaves that to the kernel's background work. */
void channel_discard(int *fd);

/* Whether the body has exactly this size; if so, copies it. */
bool message_copy(const struct message *message, void *body, size_t size);

/* Fills `object`, whose strings and lists then live in the message. Its descriptors become the caller's. */
int message_read(struct message *message, wire_description describe, void *object, cloche_error *error);

/* Wipes the body, and closes the descriptors that nobody has read. */
void message_release(struct message *message);
