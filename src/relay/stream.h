/* A connected socket, in the clear or under TLS. No call blocks, and none fails: a broken stream has ended
 * and is deaf. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "relay/loop.h"

enum {
        /* The most that is read at once. Nobody reads on for a stream that has this much still to write. */
        WINDOW = 64 * 1024,
};

struct stream {
        struct watch watch;
        SSL *tls;
        struct buffer unread; /* what a reader has put back */
        struct buffer early;  /* what had been put back when TLS began, and so is part of it */
        struct buffer output; /* append to it, and flush */
        size_t flushed;       /* of `output` */
        uint64_t written;     /* to the socket */
        uint64_t dropped;     /* since the peer was deaf */
        bool heard;           /* the peer has sent something */
        bool ended;           /* nothing more can be read */
        bool broken;          /* it has not ended in good order */
        bool was_reset;       /* before the peer had ended its output */
        bool shut;
};

/* Takes `fd`, which may be -1 to pass on a failure. Gives NULL with errno set. */
struct stream *stream_open(int fd, struct actor *actor);

/* Takes `fd` and begins to connect it. The stream turns writable when that is decided. */
struct stream *stream_connect(int fd, const void *address, size_t size, struct actor *actor);

/* For one that has turned writable. False with errno set. */
bool stream_is_connected(const struct stream *stream);

void stream_close(struct stream **stream);

/* Closing will then reset the connection, so that the peer does not take a broken stream for a whole one. */
void stream_spoil(struct stream *stream);

/* Empty if nothing can be read now. The bytes last until the next read of any stream. */
struct bytes stream_read(struct stream *stream);
void stream_put_back(struct stream *stream, struct bytes bytes);

/* The next bytes, left in place. It is also how a stream that nobody reads is found to have ended. */
struct bytes stream_peek(struct stream *stream);

/* Gives whether it has written anything. */
bool stream_flush(struct stream *stream);
size_t stream_backlog(const struct stream *stream);

/* Ends the output, once that is flushed. */
void stream_shut(struct stream *stream);

/* What the kernel has taken, and the peer's has not confirmed. */
size_t stream_unconfirmed(const struct stream *stream);

/* For calls that go to the descriptor itself: note their result, and give the number of bytes. */
size_t stream_note_read(struct stream *stream, ssize_t result);
size_t stream_note_write(struct stream *stream, ssize_t result);

/* Takes `tls`, which may be NULL to pass on a failure, and lays it over what the stream is so far. */
void stream_secure(struct stream *stream, SSL *tls);

/* Gives 1 when done, 0 while waiting, and -1 with the reason on OpenSSL's queue. */
int stream_shake_hands(struct stream *stream);
