#include "relay/answer.h"

#include <inttypes.h>
#include <strings.h>

#include "relay/decoder.h"
#include "relay/headers.h"

void answer_begin(struct answer *answer, bool to_head)
{
        *answer = (struct answer){ 0 };
        http_begin(&answer->message, HTTP_RESPONSE);
        answer->message.answers_head = to_head;
}

void answer_release(struct answer *answer)
{
        http_release(&answer->message);
        decoder_free(take(answer->decoder));
        cloche_redactor_free(take(answer->redactor));
        buffer_release(&answer->shown);
}

/* 100 is left out, since the helper says that itself. */
static int pass_interim(struct answer *answer, struct stream *worker, cloche_error *error)
{
        struct http_message *message = &answer->message;
        bool to_head = message->answers_head;

        if (message->parser.status_code == HTTP_STATUS_SWITCHING_PROTOCOLS)
                return fail(error, "it switches to another protocol");
        if (message->parser.status_code != HTTP_STATUS_CONTINUE && !answer->for_old_client) {
                TRY(write_answer_head(&worker->output, message, answer->matcher, error));
                buffer_format(&worker->output, "\r\n");
        }
        http_release(message);
        http_begin(message, HTTP_RESPONSE);
        message->answers_head = to_head;
        return 1;
}

/* The Content-Encoding that has to be undone, or NULL. */
static const char *find_coding(const struct answer *answer)
{
        size_t count = 0;
        const char *coding =
                answer->matcher ? http_find_field(&answer->message, "Content-Encoding", &count) : NULL;

        if (count > 1)
                return "several";
        return coding && *coding && strcasecmp(coding, "identity") != 0 ? coding : NULL;
}

static int prepare_body(struct answer *answer, cloche_error *error)
{
        const char *coding = find_coding(answer);

        if (coding && !(answer->decoder = decoder_new(coding)))
                return fail(error, "it cannot be decoded");
        if (!answer->matcher)
                return 0;
        return redactor_create(answer->matcher, CLOCHE_NO_LIMIT, buffer_sink, &answer->shown,
                               &answer->redactor, error);
}

static bool has_unused_body(const struct answer *answer)
{
        return answer->message.body.size || answer->decoder_is_full;
}

/* A piece at a time, since a little input can expand hugely. */
static int convert_body(struct answer *answer, cloche_error *error)
{
        static char room[WINDOW];
        struct buffer *body = &answer->message.body;
        struct bytes rest = { buffer_bytes(body).data + answer->decoded, body->size - answer->decoded };
        struct bytes plain = rest;

        if (answer->decoder) {
                long size = decoder_run(answer->decoder, &rest, room, sizeof room);

                if (size < 0)
                        return fail(error, "it cannot be decoded");
                plain = (struct bytes){ room, (size_t)size };
                answer->decoder_is_full = plain.size == sizeof room;
        }
        if (answer->redactor)
                TRY(cloche_redactor_write(answer->redactor, plain.data, plain.size, error));
        else
                buffer_append(&answer->shown, plain.data, plain.size);
        answer->decoded = answer->decoder && rest.size ? body->size - rest.size : 0;
        if (!answer->decoded)
                buffer_release(body);
        return buffer_check(&answer->shown, error);
}

/* What the redactor holds back is released only after a whole answer. After a fault it may be the start of a
 * secret. */
static int end_body(struct answer *answer, cloche_error *error)
{
        if (answer->decoder && !decoder_is_whole(answer->decoder))
                return fail(error, "it cannot be decoded");
        if (answer->redactor)
                TRY(cloche_redactor_finish(answer->redactor, error));
        answer->done = true;
        return 0;
}

/* Redaction may change the length, which is therefore known only if all of the answer has come at once. */
static void write_framing(struct answer *answer, struct buffer *head)
{
        const struct http_message *message = &answer->message;
        bool keeps_length = message->has_length && !find_coding(answer) &&
                            (message->has_body ? !answer->matcher
                                               : message->parser.status_code != HTTP_STATUS_NO_CONTENT);

        if (keeps_length || (message->has_body && answer->done))
                buffer_format(head, "Content-Length: %" PRIu64 "\r\n",
                              keeps_length ? message->length : answer->shown.size);
        else if (message->has_body && !answer->for_old_client)
                answer->chunked = true;
        if (answer->chunked)
                buffer_format(head, "Transfer-Encoding: chunked\r\n");
        buffer_format(head, answer->closes ? "Connection: close\r\n\r\n" : "\r\n");
}

static int show(struct answer *answer, struct stream *worker, cloche_error *error)
{
        if (!answer->head_sent) {
                TRY(write_answer_head(&worker->output, &answer->message, answer->matcher, error));
                write_framing(answer, &worker->output);
                answer->head_sent = true;
        }
        if (answer->shown.size)
                http_write_piece(&worker->output, buffer_bytes(&answer->shown), answer->chunked);
        buffer_release(&answer->shown);
        if (answer->done && answer->chunked)
                http_write_piece(&worker->output, bytes_of(""), true);
        return 1;
}

/* A line of a stream of events must not wait for the next only because it could begin an encoded secret. */
static int tend_silence(struct answer *answer, struct stream *worker, cloche_error *error)
{
        if (!answer->redactor || !redactor_awaits_pause(answer->redactor, false))
                return 0;
        if (clock_now() < answer->last_heard + REDACTOR_PAUSE) {
                actor_wake_at(worker->watch.actor, answer->last_heard + REDACTOR_PAUSE);
                return 0;
        }
        TRY(redactor_pause(answer->redactor, false, error));
        return answer->shown.size ? show(answer, worker, error) : 0;
}

int answer_advance(struct answer *answer, struct stream *upstream, struct stream *worker, cloche_error *error)
{
        struct http_message *message = &answer->message;

        if (answer->done || stream_backlog(worker) >= WINDOW)
                return 0;
        if (!has_unused_body(answer) && !message->complete) {
                int read = http_read(message, upstream);

                answer->begun |= read != 0;
                if (message->has_head && !answer->head_sent && !has_plain_framing(message))
                        return fail(error, "its transfer coding is not plain chunks");
                if (read < 0)
                        return fail(error, message->too_large ? "its head is too large" : "it is not HTTP/1");
                if (!read)
                        return upstream->ended
                                       ? fail(error, answer->begun ? "it breaks off"
                                                                   : "the server has closed the connection")
                                       : tend_silence(answer, worker, error);
        }
        if (!message->has_head)
                return 1;
        if (message->parser.status_code < HTTP_STATUS_OK)
                return pass_interim(answer, worker, error);
        if (!answer->head_sent && message->has_body)
                TRY(prepare_body(answer, error));
        TRY(convert_body(answer, error));
        if (message->complete && !has_unused_body(answer))
                TRY(end_body(answer, error));
        else
                answer->last_heard = clock_now();
        return show(answer, worker, error);
}
