#include "relay/round_trip.h"

#include "relay/answer.h"
#include "relay/headers.h"
#include "relay/impersonate.h"
#include "relay/spares.h"
#include "relay/tally.h"
#include "relay/tunnel.h"

struct round_trip {
        struct entrance entrance; /* of the connection; the rest is of one request */

        struct http_message request;
        struct buffer outgoing; /* what the upstream is to get */
        size_t handed;          /* of that; it is kept while the request may have to be repeated */
        struct answer answer;
        bool begun;
        bool repeatable; /* if a kept connection turns out to be closed */
        bool is_cut_off; /* the worker has closed in mid-request */
        bool was_answered_early;
};

static void release_round_trip(void *state)
{
        struct round_trip *trip = state;

        http_release(&trip->request);
        buffer_release(&trip->outgoing);
        answer_release(&trip->answer);
}

static void await_request(struct round_trip *trip, struct entrance entrance)
{
        release_round_trip(trip);
        *trip = (struct round_trip){ .entrance = entrance };
        http_begin(&trip->request, HTTP_REQUEST);
}

static enum step end_with(struct connection *connection, const struct service *last)
{
        dial_free(&connection->dial);
        connection_switch(connection, last);
        return STEP_AGAIN;
}

/* In the upstream's place. The rest of the request is still read, since most clients do not read while they
 * send. */
static enum step answer_ourselves(struct connection *connection, unsigned status, const char *text)
{
        struct round_trip *trip = connection->state;
        const struct http_message *request = &trip->request;
        bool closes = !request->complete || !request->keeps_alive || request->is_old ||
                      status == HTTP_STATUS_BAD_REQUEST;

        if (trip->answer.head_sent)
                return end_with(connection, &breaking_off);
        http_write_own_answer(&connection->worker->output, status, text,
                              request->has_head && request->parser.method == HTTP_HEAD, closes);
        if (closes)
                return end_with(connection, &closing);
        dial_free(&connection->dial);
        stream_close(&connection->upstream);
        await_request(trip, trip->entrance);
        return STEP_AGAIN;
}

static enum step open_tunnel(struct connection *connection, const struct http_message *request)
{
        const struct network *network = &connection->settings->network;
        struct endpoint target;
        cloche_error refusal;

        if (!endpoint_parse(buffer_bytes(&request->start), &target) || !target.port || request->has_body)
                return answer_ourselves(connection, HTTP_STATUS_BAD_REQUEST, "CONNECT needs HOST:PORT");

        const struct relay *relay = find_relay(network, &target);
        if (relay) {
                buffer_format(&connection->worker->output, HTTP_TUNNEL_OPEN);
                impersonate(connection, relay);
        } else if (grants_allow_name(&network->hosts, &target)) {
                connection->course = (struct course){ target, .grants = &network->hosts };
                tunnel_out(connection, true);
        } else {
                refuse_host(network, &target, &refusal);
                http_write_own_answer(&connection->worker->output, HTTP_STATUS_FORBIDDEN, refusal.message,
                                      false, true);
                end_with(connection, &closing);
        }
        return STEP_AGAIN;
}

static bool is_idempotent(llhttp_method_t method)
{
        return method == HTTP_GET || method == HTTP_HEAD || method == HTTP_OPTIONS || method == HTTP_PUT ||
               method == HTTP_DELETE;
}

static void pass_head(struct connection *connection, struct round_trip *trip, const struct verdict *verdict)
{
        const struct http_message *request = &trip->request;

        write_request_head(&trip->outgoing, request, verdict, connection->settings);
        answer_begin(&trip->answer, request->parser.method == HTTP_HEAD);
        trip->answer.matcher = verdict->relay_count ? connection->settings->matcher : NULL;
        trip->answer.for_old_client = request->is_old;
        trip->answer.closes = request->is_old || !request->keeps_alive;

        connection->upstream = spares_take(&verdict->course, &connection->actor);
        if (connection->upstream || !course_equals(&connection->course, &verdict->course))
                dial_free(&connection->dial);
        connection->course = verdict->course;
        trip->repeatable = connection->upstream && is_idempotent(request->parser.method);
        if (!request->complete && !request->is_old && http_find_field(request, "Expect", NULL))
                buffer_format(&connection->worker->output, "HTTP/1.1 100 Continue\r\n\r\n");
}

/* Gives whether the request passes. If not, the round trip is gone. */
static bool begin(struct connection *connection, struct round_trip *trip)
{
        const struct http_message *request = &trip->request;
        struct verdict verdict = { 0 };
        cloche_error refusal;

        trip->begun = true;
        if (request->parser.method == HTTP_CONNECT && trip->entrance.kind == BY_PROXY) {
                open_tunnel(connection, request);
                return false;
        }
        unsigned status =
                judge_request(&connection->settings->network, &trip->entrance, request, &verdict, &refusal);
        if (status)
                answer_ourselves(connection, status, refusal.message);
        else
                pass_head(connection, trip, &verdict);
        buffer_release(&verdict.target);
        return !status;
}

static bool has_room(const struct connection *connection, const struct round_trip *trip)
{
        if (!trip->begun)
                return stream_backlog(connection->worker) < WINDOW;
        return trip->outgoing.size - trip->handed +
                       (connection->upstream ? stream_backlog(connection->upstream) : 0) <
               WINDOW;
}

/* Gives whether it has moved anything, or -1 if the round trip is gone. */
static int take_request(struct connection *connection, struct round_trip *trip)
{
        struct http_message *request = &trip->request;

        if (request->complete || !has_room(connection, trip))
                return 0;

        int read = http_read(request, connection->worker);
        if (read < 0) {
                answer_ourselves(connection,
                                 request->too_large ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                                    : HTTP_STATUS_BAD_REQUEST,
                                 request->too_large ? "the request's head is too large"
                                                    : "the request is not well-formed HTTP/1");
                return -1;
        }
        trip->is_cut_off = !read && connection->worker->ended;
        if (!read || !request->has_head)
                return read;
        if (!trip->begun && !begin(connection, trip))
                return -1;
        if (request->body.size)
                http_write_piece(&trip->outgoing, buffer_bytes(&request->body), request->chunked);
        if (request->complete && request->chunked)
                http_write_piece(&trip->outgoing, bytes_of(""), true);
        buffer_release(&request->body);
        return 1;
}

static bool hand_on(struct round_trip *trip, struct stream *upstream)
{
        struct buffer *outgoing = &trip->outgoing;

        upstream->output.exhausted |= outgoing->exhausted;
        buffer_append(&upstream->output, buffer_bytes(outgoing).data + trip->handed,
                      outgoing->size - trip->handed);
        trip->repeatable &= outgoing->size <= WINDOW && !trip->answer.begun;
        if (!trip->repeatable)
                buffer_release(outgoing);
        trip->handed = outgoing->size;
        return stream_flush(upstream);
}

static enum step fail_to_answer(struct connection *connection, struct round_trip *trip, cloche_error *error)
{
        const struct endpoint *target = &connection->course.target;

        if (trip->repeatable && !trip->answer.begun) {
                stream_close(&connection->upstream);
                trip->repeatable = false;
                trip->handed = 0;
                return STEP_AGAIN;
        }
        connection_note_loss(connection, 0, "the server has closed the connection");
        error_prefix(error, "cannot pass on an answer from %s:%u", target->host, target->port);
        if (!connection->worker->watch.deaf)
                tally_failed(error->message);
        return answer_ourselves(connection, HTTP_STATUS_BAD_GATEWAY, error->message);
}

/* Whether the upstream has all of the request that there will be. */
static bool is_delivered(struct connection *connection, const struct round_trip *trip, bool needs_receipt)
{
        return (trip->request.complete || trip->is_cut_off) && !stream_backlog(connection->upstream) &&
               !(needs_receipt && connection_awaits_receipt(connection, connection->upstream));
}

/* A server that has no use for a body may leave it unread, and take it for the start of the next request.
 * That request's head would then lend its secret to a method and a path that nobody has judged. */
static bool may_have_left_body(const struct round_trip *trip)
{
        return trip->request.has_body &&
               (!expects_body(trip->request.parser.method) ||
                trip->answer.message.parser.status_code >= HTTP_STATUS_MULTIPLE_CHOICES);
}

static enum step conclude(struct connection *connection, struct round_trip *trip)
{
        if (trip->answer.closes || trip->is_cut_off)
                return end_with(connection, &closing);
        if (trip->answer.message.keeps_alive && !may_have_left_body(trip))
                spares_keep(&connection->course, &connection->upstream);
        stream_close(&connection->upstream);
        await_request(trip, trip->entrance);
        return STEP_AGAIN;
}

/* Both directions move at once, since a server may answer before it has read everything. */
static enum step pass_on(struct connection *connection, struct round_trip *trip, bool moved)
{
        struct stream *worker = connection->worker, *upstream = connection->upstream;
        struct answer *answer = &trip->answer;
        bool had_head = answer->head_sent;
        cloche_error error;

        moved |= hand_on(trip, upstream);
        int answered = answer_advance(answer, upstream, worker, &error);
        if (answered < 0)
                return fail_to_answer(connection, trip, &error);
        if (answer->head_sent && !had_head && connection->course.grants)
                tally_host(&connection->course.target);
        moved |= stream_flush(worker) || answered;

        trip->was_answered_early |= answer->done && !is_delivered(connection, trip, false);
        if (answer->done && is_delivered(connection, trip, trip->was_answered_early))
                return conclude(connection, trip);
        /* Nobody waits for the answer, and no further request has to wait behind it. */
        bool is_abandoned = !answer->done && (worker->watch.deaf || trip->is_cut_off) &&
                            (trip->is_cut_off || (trip->request.complete && !stream_peek(worker).size)) &&
                            worker->ended;
        if (is_abandoned && !upstream->watch.deaf && is_delivered(connection, trip, true))
                return end_with(connection, &breaking_off);
        return moved ? STEP_AGAIN : STEP_WAIT;
}

static enum step serve_round_trips(struct connection *connection)
{
        struct round_trip *trip = connection->state;
        bool flushed = stream_flush(connection->worker);
        int moved = take_request(connection, trip);
        cloche_error error;

        if (moved < 0)
                return STEP_AGAIN;
        if (!trip->begun && trip->is_cut_off)
                return end_with(connection, &closing);
        if (!trip->begun && connection->dial)
                connection_dial_ahead(connection);
        if (trip->begun && !connection->upstream) {
                int state = dial_advance(&connection->dial, &connection->course, &connection->actor,
                                         &connection->upstream, &error);

                if (state == -HTTP_STATUS_BAD_GATEWAY)
                        connection_note_loss(connection, trip->outgoing.size, "the server cannot be reached");
                if (state < 0)
                        return answer_ourselves(connection, (unsigned)-state, error.message);
        }
        if (connection->upstream)
                return pass_on(connection, trip, moved);
        return moved || flushed ? STEP_AGAIN : STEP_WAIT;
}

void round_trips_start(struct connection *connection, const struct entrance *entrance)
{
        static const struct service making_round_trips = { serve_round_trips, sizeof(struct round_trip),
                                                           release_round_trip };
        struct round_trip *trip = connection_switch(connection, &making_round_trips);

        if (trip)
                await_request(trip, *entrance);
}
