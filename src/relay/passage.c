#include "relay/passage.h"

#include "network/relay.h"

#define LOGIN_ADVICE "put its user and password in Cloche's own https_proxy"

enum stage {
        UNASKED,
        GREETED,
        LOGGED_IN,
        ASKED
};

/* RFC 1928 and 1929, and SOCKS 4a. */
enum {
        SOCKS_CONNECT = 1,
        NO_LOGIN = 0,
        PASSWORD_LOGIN = 2,
        LOGIN_VERSION = 1,
        BY_IPV4 = 1,
        BY_NAME = 3,
        BY_IPV6 = 4,
        SOCKS4_GRANTED = 90,
        SOCKS4_REPLY_SIZE = 8,
};

#define put_bytes(stream, ...) \
        buffer_append(&(stream)->output, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

void write_parent_login(struct buffer *head, const struct parent *parent)
{
        if (!parent->login.size)
                return;
        buffer_format(head, "Proxy-Authorization: ");
        append_basic(head, &parent->login);
        buffer_format(head, "\r\n");
}

static int ask_http(struct passage *passage, const struct parent *parent, const struct endpoint *target,
                    struct stream *stream, cloche_error *error)
{
        struct http_message *answer = &passage->answer;
        int read;

        if (passage->stage == UNASKED) {
                buffer_format(&stream->output, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", target->host,
                              target->port, target->host, target->port);
                write_parent_login(&stream->output, parent);
                buffer_format(&stream->output, "\r\n");
                http_begin(answer, HTTP_RESPONSE);
                answer->answers_head = true;
                passage->stage = ASKED;
        }
        while ((read = http_read(answer, stream)) > 0 && !answer->complete)
                continue;
        if (read <= 0)
                return read < 0 ? fail(error, "it does not answer in HTTP") : 0;
        if (answer->parser.status_code / 100 == 2)
                return 1;
        error_set(error, 0, "it answered %u", answer->parser.status_code);
        return answer->parser.status_code == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED
                       ? fail_advising(error, LOGIN_ADVICE)
                       : -1;
}

/* The first `size` bytes of the reply, or NULL if they are still to come. */
static const uint8_t *await_reply(struct passage *passage, struct stream *stream, size_t size)
{
        struct buffer *reply = &passage->reply;

        if (reply->size < size) {
                struct bytes bytes = stream_read(stream);
                size_t taken = bytes.size < size - reply->size ? bytes.size : size - reply->size;

                buffer_append(reply, bytes.data, taken);
                stream_put_back(stream, (struct bytes){ bytes.data + taken, bytes.size - taken });
        }
        return reply->size < size ? NULL : (const uint8_t *)reply->data;
}

static void put_counted(struct stream *stream, const char *text, size_t size)
{
        put_bytes(stream, (uint8_t)size);
        buffer_append(&stream->output, text, (uint8_t)size);
}

static void request_socks5(const struct endpoint *target, struct stream *stream)
{
        struct in6_addr address;
        bool by_name = !host_address(target->host, &address),
             ipv4 = !by_name && IN6_IS_ADDR_V4MAPPED(&address);

        put_bytes(stream, 5, SOCKS_CONNECT, 0, by_name ? BY_NAME : ipv4 ? BY_IPV4 : BY_IPV6);
        if (by_name)
                put_counted(stream, target->host, strlen(target->host));
        else
                buffer_append(&stream->output, address.s6_addr + (ipv4 ? 12 : 0), ipv4 ? 4 : 16);
        put_bytes(stream, target->port >> 8, target->port & 0xff);
}

static int ask_socks5(struct passage *passage, const struct parent *parent, const struct endpoint *target,
                      struct stream *stream, cloche_error *error)
{
        const struct buffer *login = &parent->login;
        const uint8_t *reply;

        if (passage->stage == UNASKED) {
                put_bytes(stream, 5, 2, NO_LOGIN, PASSWORD_LOGIN);
                passage->stage = GREETED;
        }
        if (passage->stage != ASKED && (reply = await_reply(passage, stream, 2))) {
                if (passage->stage == GREETED && reply[1] == PASSWORD_LOGIN && login->size) {
                        put_bytes(stream, LOGIN_VERSION);
                        put_counted(stream, login->data, parent->user_size);
                        put_counted(stream, login->data + parent->user_size + 1,
                                    login->size - parent->user_size - 1);
                        passage->stage = LOGGED_IN;
                } else if (reply[1]) {
                        return fail(error, "it has refused the login; " LOGIN_ADVICE);
                } else {
                        request_socks5(target, stream);
                        passage->stage = ASKED;
                }
                buffer_release(&passage->reply);
        }
        /* Version, result, a spare byte, the kind of the address that follows, and then a port. */
        if (passage->stage != ASKED || !(reply = await_reply(passage, stream, 5)))
                return 0;
        if (reply[1])
                return fail(error, "it answered %u", reply[1]);
        size_t address_size = reply[3] == BY_NAME ? 1U + reply[4] : reply[3] == BY_IPV4 ? 4 : 16;
        return await_reply(passage, stream, 4 + address_size + 2) != NULL;
}

static int ask_socks4(struct passage *passage, const struct parent *parent, const struct endpoint *target,
                      struct stream *stream, cloche_error *error)
{
        if (passage->stage == UNASKED) {
                /* The address 0.0.0.1 says that a name follows the user's. */
                put_bytes(stream, 4, SOCKS_CONNECT, target->port >> 8, target->port & 0xff, 0, 0, 0, 1);
                buffer_format(&stream->output, "%.*s%c%s%c", (int)parent->user_size,
                              buffer_bytes(&parent->login).data, '\0', target->host, '\0');
                passage->stage = ASKED;
        }
        const uint8_t *reply = await_reply(passage, stream, SOCKS4_REPLY_SIZE);
        return !reply ? 0 : reply[1] == SOCKS4_GRANTED ? 1 : fail(error, "it answered %u", reply[1]);
}

int passage_advance(struct passage *passage, const struct parent *parent, const struct endpoint *target,
                    struct stream *stream, cloche_error *error)
{
        int state = parent->kind == PARENT_SOCKS5   ? ask_socks5(passage, parent, target, stream, error)
                    : parent->kind == PARENT_SOCKS4 ? ask_socks4(passage, parent, target, stream, error)
                                                    : ask_http(passage, parent, target, stream, error);

        stream_flush(stream);
        if (!state && stream->watch.hung_up && !stream_peek(stream).size && stream->ended)
                return fail(error, "it has closed the connection");
        return state;
}

void passage_release(struct passage *passage)
{
        buffer_release(&passage->reply);
        http_release(&passage->answer);
}
