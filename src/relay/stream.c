#include "relay/stream.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>

enum {
        /* Silence is no reason to end a connection, so probes must find a peer that has vanished. */
        SECONDS_BEFORE_PROBING = 60,
        LARGEST_IDLE_BUFFER = 4096,
};

struct stream *stream_open(int fd, struct actor *actor)
{
        scoped_fd int owned = fd;
        scoped_free struct stream *stream = fd < 0 ? NULL : calloc(1, sizeof *stream);

        if (!stream)
                return NULL;
        stream->watch = (struct watch){ .fd = fd, .actor = actor };
        if (loop_watch(&stream->watch) < 0)
                return NULL;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ SECONDS_BEFORE_PROBING }, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
        take_fd(&owned);
        return take(stream);
}

struct stream *stream_connect(int fd, const void *address, size_t size, struct actor *actor)
{
        if (fd >= 0 && connect(fd, address, (socklen_t)size) < 0 && errno != EINPROGRESS)
                close_fd(&fd);
        return stream_open(fd, actor);
}

bool stream_is_connected(const struct stream *stream)
{
        int waiting = 0, number = ECONNRESET;

        /* A peer that has spoken and left was reached all the same. */
        if (!stream->watch.deaf || (ioctl(stream->watch.fd, FIONREAD, &waiting) == 0 && waiting))
                return true;
        getsockopt(stream->watch.fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){ sizeof number });
        errno = number;
        return false;
}

void stream_close(struct stream **stream)
{
        scoped_free struct stream *closed = take(*stream);

        if (!closed)
                return;
        if (closed->tls)
                SSL_free(closed->tls);
        close_fd(&closed->watch.fd);
        buffer_release(&closed->unread);
        buffer_release(&closed->early);
        buffer_release(&closed->output);
}

void stream_spoil(struct stream *stream)
{
        setsockopt(stream->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
                   sizeof(struct linger));
}

static void break_off(struct stream *stream)
{
        stream->ended = stream->broken = stream->watch.deaf = true;
}

size_t stream_note_read(struct stream *stream, ssize_t result)
{
        stream->was_reset |= result < 0 && errno == ECONNRESET;
        if (result > 0)
                stream->heard = true;
        else if (result == 0)
                stream->ended = true;
        else if (errno == EAGAIN)
                stream->watch.readable = false;
        else
                break_off(stream);
        return result > 0 ? (size_t)result : 0;
}

size_t stream_note_write(struct stream *stream, ssize_t result)
{
        if (result >= 0) {
                stream->written += (size_t)result;
                return (size_t)result;
        }
        if (errno == EAGAIN) {
                stream->watch.writable = false;
        } else if (errno == ENOMEM || errno == ENOBUFS) {
                /* The peer knows nothing of this, and would go on waiting. */
                break_off(stream);
        } else {
                /* What has arrived can still be read. EPIPE says that the peer's end came before its reset.
                 */
                stream->broken |= errno != EPIPE;
                stream->was_reset |= errno == ECONNRESET;
                stream->watch.deaf = true;
        }
        return 0;
}

static size_t take_from(struct buffer *buffer, char *room, size_t size)
{
        size = size < buffer->size ? size : buffer->size;
        memcpy(room, buffer->data, size);
        buffer_drop(buffer, size);
        if (!buffer->size)
                buffer_release(buffer);
        return size;
}

static size_t read_socket(struct stream *stream, char *room, size_t size)
{
        if (stream->early.size)
                return take_from(&stream->early, room, size);
        if (!stream->watch.readable || stream->ended)
                return 0;
        size_t got = stream_note_read(stream, recv(stream->watch.fd, room, size, 0));
        /* That was all, and more will bring a new event. The event for the end may have come already. */
        if (got < size && !stream->watch.hung_up)
                stream->watch.readable = false;
        return got;
}

static size_t write_socket(struct stream *stream, const char *data, size_t size)
{
        size_t sent = stream->watch.writable && !stream->watch.deaf
                              ? stream_note_write(stream, send(stream->watch.fd, data, size, 0))
                              : 0;

        if (!stream->watch.deaf)
                return sent;
        stream->dropped += size;
        return size;
}

/* Gives `result` if it is a count, and else 0. */
static size_t note_tls(struct stream *stream, int result)
{
        int reason = result > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->tls, result);

        if (reason == SSL_ERROR_ZERO_RETURN)
                stream->ended = true;
        else if (reason == SSL_ERROR_SSL || reason == SSL_ERROR_SYSCALL)
                break_off(stream);
        return result > 0 ? (size_t)result : 0;
}

static size_t read_tls(struct stream *stream, char *room, size_t size)
{
        size_t got = 0, piece = 1;

        while (piece && got < size &&
               ((stream->watch.readable && !stream->ended) || SSL_has_pending(stream->tls) ||
                BIO_pending(SSL_get_rbio(stream->tls)) > 0)) {
                ERR_clear_error();
                got += piece = note_tls(stream, SSL_read(stream->tls, room + got, (int)(size - got)));
        }
        return got;
}

struct bytes stream_read(struct stream *stream)
{
        static char room[WINDOW];

        if (stream->unread.exhausted)
                break_off(stream);
        return (struct bytes){ room, stream->unread.size ? take_from(&stream->unread, room, sizeof room)
                                     : stream->tls       ? read_tls(stream, room, sizeof room)
                                                         : read_socket(stream, room, sizeof room) };
}

void stream_put_back(struct stream *stream, struct bytes bytes)
{
        buffer_append(&stream->unread, bytes.data, bytes.size);
}

struct bytes stream_peek(struct stream *stream)
{
        if (!stream->unread.size)
                stream_put_back(stream, stream_read(stream));
        return buffer_bytes(&stream->unread);
}

size_t stream_backlog(const struct stream *stream)
{
        return stream->output.size - stream->flushed;
}

static size_t write_some(struct stream *stream, const char *data, size_t size)
{
        if (!stream->tls || stream->watch.deaf)
                return write_socket(stream, data, size);
        if (!stream->watch.writable)
                return 0;
        ERR_clear_error();
        return note_tls(stream, SSL_write(stream->tls, data, (int)size));
}

bool stream_flush(struct stream *stream)
{
        struct buffer *output = &stream->output;
        size_t before = stream->flushed, sent = 1;

        if (output->exhausted) {
                break_off(stream);
                stream_spoil(stream);
        }
        while (sent && stream_backlog(stream))
                stream->flushed += sent =
                        write_some(stream, output->data + stream->flushed, stream_backlog(stream));

        bool moved = stream->flushed > before;
        if (stream->flushed >= stream_backlog(stream)) {
                buffer_drop(output, stream->flushed);
                stream->flushed = 0;
        }
        if (!output->size && output->capacity > LARGEST_IDLE_BUFFER)
                buffer_release(output);
        return moved;
}

void stream_shut(struct stream *stream)
{
        if (stream->shut || stream_backlog(stream))
                return;
        if (stream->tls && !stream->watch.deaf && SSL_shutdown(stream->tls) < 0 &&
            SSL_want_write(stream->tls))
                return;
        shutdown(stream->watch.fd, SHUT_WR);
        stream->shut = true;
}

size_t stream_unconfirmed(const struct stream *stream)
{
        int size = 0;

        /* The kernel counts the FIN as one byte in that queue. */
        return ioctl(stream->watch.fd, SIOCOUTQ, &size) == 0 && size > stream->shut
                       ? (size_t)(size - stream->shut)
                       : 0;
}

/* OpenSSL goes through these, so that the stream's flags and counts stay true. */

static int read_for_tls(BIO *socket, char *room, int size)
{
        struct stream *stream = BIO_get_data(socket);
        size_t got = read_socket(stream, room, (size_t)size);

        BIO_clear_retry_flags(socket);
        if (!got && !stream->ended)
                BIO_set_retry_read(socket);
        return got || stream->ended ? (int)got : -1;
}

static int write_for_tls(BIO *socket, const char *data, int size)
{
        size_t sent = write_socket(BIO_get_data(socket), data, (size_t)size);

        BIO_clear_retry_flags(socket);
        if (!sent)
                BIO_set_retry_write(socket);
        return sent ? (int)sent : -1;
}

static long control_for_tls(BIO *socket, int command, long number, void *pointer)
{
        const struct stream *stream = BIO_get_data(socket);

        (void)number, (void)pointer;
        if (command == BIO_CTRL_PENDING)
                return (long)stream->early.size;
        return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && stream->ended);
}

static BIO *wrap(struct stream *stream)
{
        static BIO_METHOD *method;

        if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"))) {
                BIO_meth_set_read(method, read_for_tls);
                BIO_meth_set_write(method, write_for_tls);
                BIO_meth_set_ctrl(method, control_for_tls);
        }
        BIO *below = stream->tls ? BIO_new(BIO_f_ssl()) : method ? BIO_new(method) : NULL;
        if (below && stream->tls)
                BIO_set_ssl(below, take(stream->tls), BIO_CLOSE);
        else if (below)
                BIO_set_data(below, stream);
        return below;
}

void stream_secure(struct stream *stream, SSL *tls)
{
        BIO *below = tls ? wrap(stream) : NULL;

        if (!below) {
                SSL_free(tls);
                return break_off(stream);
        }
        SSL_set_bio(tls, below, below);
        /* Many servers close without TLS's own farewell, and HTTP's framing shows what was cut off. */
        SSL_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
        SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
        SSL_set_read_ahead(tls, 1);
        stream->tls = tls;
        stream->early = stream->unread;
        stream->unread = (struct buffer){ 0 };
}

int stream_shake_hands(struct stream *stream)
{
        ERR_clear_error();
        if (!stream->broken && note_tls(stream, SSL_do_handshake(stream->tls)))
                return 1;
        return stream->ended || stream->broken ? -1 : 0;
}
