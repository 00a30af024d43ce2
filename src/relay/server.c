#include "relay/server.h"

#include <stdio.h>

#include "base/clock.h"
#include "relay/headers.h"
#include "relay/policy.h"
#include "relay/transfer.h"

enum {
        /* Holds a request's head, and the pieces of its body. */
        CONNECTION_MEMORY = 32 * 1024,
        BLOCK_SIZE = 64 * 1024,
};

struct exchange {
        struct buffer target; /* as the worker wrote it */
        struct transfer transfer;
        size_t passed_on; /* of transfer.body */
        bool begun;
        unsigned status; /* of Cloche's own answer, or 0 */
};

struct peer {
        const struct settings *settings;
        const struct credential *credential;
        int worker;
        bool closed;
        uint64_t deadline; /* for the worker's next step */
        struct exchange exchange;
        cloche_error error;
};

static void renew_deadline(struct peer *peer)
{
        peer->deadline = clock_now() + peer->settings->patience;
}

static int aim_relay(struct peer *peer, const char *method, struct buffer *url)
{
        const struct relay *relay = peer->credential->relay;
        char *path = peer->exchange.target.data, *query = path;

        strsep(&query, "?");
        TRY(judge_route(relay, method, path, &peer->error));
        peer->exchange.transfer.dial.target = relay->endpoint;
        buffer_format(url, "%s%s%s%s", relay->origin, path, query ? "?" : "", query ? query : "");
        return 0;
}

/* These three give the status of a refusal, or 0. */
static unsigned aim_proxy(struct peer *peer, struct buffer *url)
{
        struct dial *dial = &peer->exchange.transfer.dial;
        const char *rest;
        bool secure;

        if (!url_parse(peer->exchange.target.data, &secure, &dial->target, &rest)) {
                error_set(&peer->error, 0, "this proxy takes a whole URL, or CONNECT on a new connection");
                return MHD_HTTP_BAD_REQUEST;
        }
        if (judge_host(peer->settings, &dial->target, &peer->error) < 0)
                return MHD_HTTP_FORBIDDEN;
        dial->grants = &peer->settings->network.hosts;
        /* Written anew, so that libcurl cannot read another host into it. */
        buffer_format(url, "%s://%s:%u%s", secure ? "https" : "http", dial->target.host, dial->target.port,
                      rest);
        return 0;
}

static unsigned read_framing(struct MHD_Connection *connection, curl_off_t *size, cloche_error *error)
{
        const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        const char *coding = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
        uint64_t count = 0;

        if (coding ? length || strcasecmp(coding, "chunked") != 0
                   : length && (!parse_count(length, &count) || count > INT64_MAX)) {
                error_set(error, 0, "the request's length is unclear; send Content-Length or chunks");
                return MHD_HTTP_BAD_REQUEST;
        }
        *size = coding ? UNKNOWN_SIZE : (curl_off_t)count;
        return 0;
}

static unsigned begin(struct peer *peer, struct MHD_Connection *connection, const char *method)
{
        struct transfer *transfer = &peer->exchange.transfer;
        scoped_buffer struct buffer url = { 0 };
        const char *target = buffer_bytes(&peer->exchange.target).data;
        curl_off_t size = 0;

        *transfer = (struct transfer){ peer->settings, peer->credential, .worker = peer->worker };
        if (method[token_span(method)] || same(method, "CONNECT") || peer->exchange.target.exhausted) {
                error_set(&peer->error, 0, "this method cannot be passed on here");
                return MHD_HTTP_BAD_REQUEST;
        }
        if (!fits_header(target) || strpbrk(target, " \t")) {
                error_set(&peer->error, 0, "the URL holds a space or a control character; escape it");
                return MHD_HTTP_BAD_REQUEST;
        }
        if (headers_for_upstream(connection, peer->credential, &transfer->headers, &peer->error) < 0)
                return MHD_HTTP_BAD_REQUEST;
        unsigned status = read_framing(connection, &size, &peer->error);
        if (!status && peer->credential)
                status = aim_relay(peer, method, &url) < 0 ? MHD_HTTP_FORBIDDEN : 0;
        else if (!status)
                status = aim_proxy(peer, &url);
        if (!status && (buffer_check(&url, &peer->error) < 0 ||
                        transfer_start(transfer, method, url.data, size, &peer->error) < 0))
                status = MHD_HTTP_SERVICE_UNAVAILABLE;
        return status;
}

static enum MHD_Result queue(struct MHD_Connection *connection, unsigned status,
                             struct MHD_Response *response)
{
        enum MHD_Result result = MHD_queue_response(connection, status, response);

        MHD_destroy_response(response);
        return result;
}

static enum MHD_Result answer_ourselves(struct peer *peer, struct MHD_Connection *connection, unsigned status)
{
        char text[sizeof peer->error.message + sizeof "cloche: \n"];
        int size = snprintf(text, sizeof text, "cloche: %s\n", peer->error.message);
        struct MHD_Response *response =
                MHD_create_response_from_buffer((size_t)size, text, MHD_RESPMEM_MUST_COPY);

        if (response)
                MHD_add_response_header(response, "Content-Type", "text/plain");
        return queue(connection, status, response);
}

static ssize_t read_body(void *context, uint64_t position, char *room, size_t size)
{
        struct peer *peer = context;
        struct exchange *exchange = &peer->exchange;
        struct transfer *transfer = &exchange->transfer;

        (void)position;
        if (exchange->passed_on == transfer->body.size) {
                buffer_drop(&transfer->body, exchange->passed_on);
                exchange->passed_on = 0;
                transfer_await_body(transfer);
        }
        renew_deadline(peer);

        size_t left = transfer->body.size - exchange->passed_on;
        if (!left)
                return transfer->result ? MHD_CONTENT_READER_END_WITH_ERROR
                                        : MHD_CONTENT_READER_END_OF_STREAM;
        size = size < left ? size : left;
        memcpy(room, transfer->body.data + exchange->passed_on, size);
        exchange->passed_on += size;
        return (ssize_t)size;
}

static struct MHD_Response *create_response(struct peer *peer, bool head_only)
{
        struct transfer *transfer = &peer->exchange.transfer;
        curl_off_t size = UNKNOWN_SIZE;

        if (transfer->done && !transfer->result && !head_only)
                return MHD_create_response_from_buffer(transfer->body.size, transfer->body.data,
                                                       MHD_RESPMEM_PERSISTENT);
        /* Redaction may change the length. */
        if (!transfer->credential || head_only)
                curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
        return MHD_create_response_from_callback(size < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)size, BLOCK_SIZE,
                                                 read_body, peer, NULL);
}

static enum MHD_Result pass_answer(struct peer *peer, struct MHD_Connection *connection, const char *method)
{
        struct transfer *transfer = &peer->exchange.transfer;
        long status = 0;

        transfer_await_head(transfer);
        renew_deadline(peer);
        if (!transfer->has_head || (transfer->result && !transfer->body.size))
                return answer_ourselves(
                        peer, connection,
                        dial_explain(&transfer->dial, transfer->curl, transfer->result, &peer->error));
        if (!peer->credential)
                tally_host(&transfer->dial.target);

        struct MHD_Response *response = create_response(peer, same(method, "HEAD"));
        if (!response || headers_for_worker(transfer->curl, peer->credential, response, NULL) < 0) {
                MHD_destroy_response(response);
                return MHD_NO;
        }
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
        return queue(connection, (unsigned)status, response);
}

/* Called for the head, for each piece of the body, and for its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *size,
                                  void **state)
{
        struct peer *peer = context;
        struct exchange *exchange = &peer->exchange;

        (void)path, (void)version, (void)state;
        if (!exchange->begun) {
                exchange->begun = true;
                exchange->status = begin(peer, connection, method);
                renew_deadline(peer);
                /* Other refusals wait for the body's end: most clients do not read while they send. */
                if (exchange->status != MHD_HTTP_BAD_REQUEST)
                        return MHD_YES;
        } else if (*size) {
                if (!exchange->status) {
                        transfer_upload(&exchange->transfer, (struct bytes){ data, *size });
                        renew_deadline(peer);
                }
                *size = 0;
                return MHD_YES;
        }
        return exchange->status ? answer_ourselves(peer, connection, exchange->status)
                                : pass_answer(peer, connection, method);
}

static void end_exchange(struct peer *peer)
{
        transfer_release(&peer->exchange.transfer);
        buffer_release(&peer->exchange.target);
        peer->exchange = (struct exchange){ 0 };
}

/* The one place where the library shows the target before it decodes it. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
        struct peer *peer = context;

        (void)connection;
        end_exchange(peer);
        buffer_format(&peer->exchange.target, "%s", target ? target : "");
        return NULL;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason)
{
        struct peer *peer = context;

        (void)connection, (void)state, (void)reason;
        end_exchange(peer);
        renew_deadline(peer);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
        (void)connection, (void)state;
        ((struct peer *)context)->closed = event == MHD_CONNECTION_NOTIFY_CLOSED;
}

/* The library misses an end of stream that came together with the last bytes. */
static bool has_left(const struct peer *peer)
{
        return !peer->closed && !peer->exchange.begun && recv(peer->worker, &(char){ 0 }, 1, MSG_PEEK) == 0;
}

/* A server to each connection, run by that connection's thread: so its callbacks may block, and a head that
 * trickles in meets a deadline, where the library only knows of silence. */
void serve_http(const struct settings *settings, const struct credential *credential, int worker)
{
        struct peer peer = { settings, credential, worker, .deadline = clock_now() + settings->patience };
        struct sockaddr_in address = { .sin_family = AF_INET };
        struct MHD_Daemon *server = MHD_start_daemon(
                MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL, NULL,
                on_request, &peer, MHD_OPTION_URI_LOG_CALLBACK, on_target, &peer, MHD_OPTION_NOTIFY_COMPLETED,
                on_request_end, &peer, MHD_OPTION_NOTIFY_CONNECTION, on_connection, &peer,
                MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
                MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);

        if (!server) {
                close(worker);
                return;
        }
        bool open = MHD_add_connection(server, worker, (struct sockaddr *)&address, sizeof address);
        while (open && !peer.closed && clock_now() < peer.deadline) {
                uint64_t check = clock_now() + CHECK_MILLISECONDS * MILLISECOND;

                open = MHD_run_wait(server, CHECK_MILLISECONDS) && (clock_now() < check || !has_left(&peer));
        }
        MHD_stop_daemon(server);
        end_exchange(&peer);
}
