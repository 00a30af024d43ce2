#include "relay/connection.h"

#include <sys/ioctl.h>

#include "relay/spares.h"
#include "relay/tally.h"

/* How long to wait for an upstream that takes nothing more, once the worker has ended. */
#define PATIENCE (30 * SECOND)
/* An obituary follows its reset at once, unless the kernel was built without them. */
#define LATEST_OBITUARY SECOND

enum {
        /* After so many steps the other connections get their turn. */
        STEPS_IN_A_TURN = 16,
        /* A client whose goodbye does not reach a server that has had its say has lost nothing. */
        LONGEST_FAREWELL = 1024,
};

static size_t count;
static bool finishing;

void *connection_switch(struct connection *connection, const struct service *service)
{
        if (connection->service && connection->service->release)
                connection->service->release(connection->state);
        free(connection->state);
        connection->state = service && service->state_size ? calloc(1, service->state_size) : NULL;
        connection->service = service && (connection->state || !service->state_size) ? service : NULL;
        return connection->state;
}

static void connection_free(struct connection *connection)
{
        connection_switch(connection, NULL);
        obituary_forget(&connection->obituary);
        dial_free(&connection->dial);
        stream_close(&connection->worker);
        stream_close(&connection->upstream);
        actor_end(&connection->actor);
        free(connection);
        count--;
}

/* A dial has a time limit of its own. */
static bool has_stalled(struct connection *connection)
{
        const struct stream *upstream = connection->upstream;
        uint64_t now = clock_now(),
                 confirmed = upstream ? upstream->written - stream_unconfirmed(upstream) : 0;

        if (!connection->confirmed_at || connection->dial || confirmed != connection->confirmed) {
                connection->confirmed = confirmed;
                connection->confirmed_at = now;
        }
        actor_wake_at(&connection->actor, now + SECOND);
        return now - connection->confirmed_at >= PATIENCE;
}

static enum step serve_mourning(struct connection *connection)
{
        const struct obituary *obituary = &connection->obituary;
        const uint64_t deadline = connection->cut_at + LATEST_OBITUARY;

        stream_close(&connection->upstream);
        if (obituary->actor && clock_now() < deadline) {
                actor_wake_at(&connection->actor, deadline);
                /* A closed socket lives on until its bytes are taken. */
                return stream_read(connection->worker).size ? STEP_AGAIN : STEP_WAIT;
        }
        if (obituary->has_come && interruption_was_heard(&connection->interruption, obituary->read))
                return STEP_END;
        if (connection->cause_of_loss)
                tally_lost(&connection->course.target, connection->cause_of_loss);
        else if (obituary->has_come &&
                 obituary_loss(obituary, connection->worker->watch.fd) > LONGEST_FAREWELL)
                tally_lost(&connection->course.target, "it closed the connection without reading the answer");
        return STEP_END;
}

/* Whatever has served a connection that the worker has cut, the last step is to learn what that has cost. */
static enum step take_step(struct connection *connection)
{
        static const struct service mourning = { .serve = serve_mourning };
        const struct service *service = connection->service;
        const enum step step = service ? service->serve(connection) : STEP_END;
        const struct stream *worker = connection->worker;
        const bool passes_on = service != &closing && service != &breaking_off;

        if (worker)
                interruption_follow(&connection->interruption, worker, connection->upstream);
        if (!connection->cut_at && passes_on && worker && worker->was_reset && worker->written)
                connection->cut_at = clock_now();
        if (step != STEP_END || !connection->cut_at || service == &mourning)
                return step;
        connection_switch(connection, &mourning);
        return STEP_AGAIN;
}

static void advance(struct actor *actor)
{
        struct connection *connection = (struct connection *)actor;
        enum step step = STEP_AGAIN;

        if (finishing && connection->worker)
                connection->worker->watch.deaf = true;
        for (int i = 0; i < STEPS_IN_A_TURN && step == STEP_AGAIN; i++)
                step = take_step(connection);
        if (step != STEP_END && finishing && has_stalled(connection)) {
                connection_note_loss(connection, 0, "the server has stopped taking it");
                if (connection->upstream)
                        stream_spoil(connection->upstream);
                step = STEP_END;
        }
        if (step == STEP_END)
                connection_free(connection);
        else if (step == STEP_AGAIN)
                actor_wake(actor);
}

struct connection *connection_new(const struct settings *settings)
{
        struct connection *connection = calloc(1, sizeof *connection);

        if (!connection)
                return NULL;
        connection->settings = settings;
        actor_start(&connection->actor, advance);
        count++;
        return connection;
}

bool connection_attach(struct connection *connection, struct stream *worker)
{
        connection->worker = worker;
        if (worker)
                obituary_expect(&connection->obituary, worker->watch.fd, &connection->actor);
        return worker;
}

void connection_dial_ahead(struct connection *connection)
{
        struct stream *upstream;
        cloche_error error;

        if (dial_advance(&connection->dial, &connection->course, &connection->actor, &upstream, &error) > 0)
                spares_keep(&connection->course, &upstream);
}

bool connection_awaits_receipt(struct connection *connection, const struct stream *stream)
{
        uint64_t now = clock_now();

        if (stream->watch.deaf || !stream_unconfirmed(stream)) {
                connection->awaiting_receipt_since = 0;
                return false;
        }
        connection->awaiting_receipt_since = connection->awaiting_receipt_since ?: now;
        /* The longer it has taken, the less often it is worth a look. */
        uint64_t pause = MILLISECOND + (now - connection->awaiting_receipt_since) / 8;
        actor_wake_at(&connection->actor, now + (pause < SECOND ? pause : SECOND));
        return true;
}

void connection_note_loss(struct connection *connection, size_t held, const char *cause)
{
        const struct stream *worker = connection->worker, *upstream = connection->upstream;
        int unread = 0;

        if (!worker)
                return;
        ioctl(worker->watch.fd, FIONREAD, &unread);
        uint64_t missing = held + (size_t)unread + worker->unread.size;
        if (upstream)
                missing += upstream->dropped + stream_backlog(upstream) + stream_unconfirmed(upstream);
        if (missing <= (upstream && upstream->heard && upstream->watch.deaf ? LONGEST_FAREWELL : 0))
                return;
        if (!worker->watch.hung_up && !finishing && !peer_has_closed(worker->watch.fd))
                return;
        /* The server's end may have come in this very step. */
        interruption_follow(&connection->interruption, worker, upstream);
        if (connection->interruption.was_last_word && upstream && upstream->watch.deaf) {
                connection->cause_of_loss = cause;
                connection->cut_at = connection->cut_at ?: clock_now();
        } else {
                tally_lost(&connection->course.target, cause);
        }
}

/* Closing with unread input would reset the connection, and the worker might lose the answer. */
static enum step serve_closing(struct connection *connection)
{
        struct stream *worker = connection->worker;

        stream_close(&connection->upstream);
        stream_flush(worker);
        stream_shut(worker);
        if (worker->watch.deaf || (worker->shut && worker->ended))
                return STEP_END;
        return stream_read(worker).size || (worker->shut && worker->ended) ? STEP_AGAIN : STEP_WAIT;
}

/* It goes on reading for a worker that reads only once it has sent everything. */
static enum step serve_breaking_off(struct connection *connection)
{
        struct stream *worker = connection->worker;

        stream_close(&connection->upstream);
        stream_flush(worker);
        if (stream_backlog(worker) || connection_awaits_receipt(connection, worker))
                return stream_read(worker).size ? STEP_AGAIN : STEP_WAIT;
        stream_spoil(worker);
        return STEP_END;
}

const struct service closing = { .serve = serve_closing }, breaking_off = { .serve = serve_breaking_off };

size_t connection_count(void)
{
        return count;
}

void connections_finish(void)
{
        finishing = true;
}

bool connections_are_finishing(void)
{
        return finishing;
}
