#include "relay/impersonate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "relay/authority.h"
#include "relay/round_trip.h"
#include "relay/spares.h"
#include "relay/tally.h"

/* A program that is merely interrupted sends no alert, and needs no advice. */
static void explain_distrust(const struct relay *relay)
{
        int reason = ERR_GET_REASON(ERR_peek_error());
        cloche_error advice;

        if (reason == SSL_R_HTTP_REQUEST)
                error_set(&advice, 0, "refused a request in clear text; send it to %s", relay->origin);
        else if (reason > SSL_AD_REASON_OFFSET)
                error_set(&advice, 0,
                          "a program does not trust the relay's certificate for %s; give it " ROOTS_FILE
                          " as its root certificates",
                          relay->endpoint.host);
        else
                return;
        tally_failed(advice.message);
}

static enum step serve_greeting(struct connection *connection)
{
        const struct relay *relay = *(const struct relay **)connection->state;
        struct stream *worker = connection->worker;

        if (connection->dial)
                connection_dial_ahead(connection);
        if (relay->secure && !worker->tls) {
                /* The answer to CONNECT is still in the clear. */
                stream_flush(worker);
                if (stream_backlog(worker))
                        return STEP_WAIT;
                stream_secure(worker, authority_accept(relay));
        }
        int state = relay->secure ? stream_shake_hands(worker) : 1;
        if (state < 0) {
                explain_distrust(relay);
                return STEP_END;
        }
        if (!state)
                return STEP_WAIT;
        round_trips_start(connection,
                          &(struct entrance){ BY_NAME, .name = relay->endpoint, .secure = relay->secure });
        return STEP_AGAIN;
}

void impersonate(struct connection *connection, const struct relay *relay)
{
        static const struct service greeting = { .serve = serve_greeting, sizeof(const struct relay *) };
        const struct relay **state = connection_switch(connection, &greeting);

        if (state)
                *state = relay;
        /* The two handshakes then run side by side. */
        connection->course = (struct course){ relay->endpoint, .kind = COURSE_HTTPS };
        if (relay->secure && !spares_has(&connection->course))
                connection_dial_ahead(connection);
}
