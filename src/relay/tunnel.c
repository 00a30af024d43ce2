#include "relay/tunnel.h"

#include <stdio.h>
#include <sys/un.h>

#include "network/agent.h"
#include "relay/flow.h"
#include "relay/http.h"
#include "relay/policy.h"
#include "relay/tally.h"

struct tunnel {
        struct flow up, down;
};

static void release_tunnel(void *state)
{
        struct tunnel *tunnel = state;

        flow_release(&tunnel->up);
        flow_release(&tunnel->down);
}

/* Each side learns of the other's reset, but only when it has confirmed what came before that. */
static enum step end_tunnel(struct connection *connection, const struct tunnel *tunnel)
{
        struct stream *worker = connection->worker, *upstream = connection->upstream;

        if (upstream->watch.deaf)
                connection_note_loss(connection, tunnel->up.held, "the server has closed the connection");
        if (worker->broken)
                stream_spoil(upstream);
        if (!upstream->broken)
                return STEP_END;
        connection_switch(connection, &breaking_off);
        return STEP_AGAIN;
}

static enum step serve_tunnel(struct connection *connection)
{
        struct tunnel *tunnel = connection->state;
        struct stream *worker = connection->worker, *upstream = connection->upstream;
        bool sent = flow_advance(&tunnel->up, worker, upstream);
        bool got = flow_advance(&tunnel->down, upstream, worker);
        bool sent_all = upstream->watch.deaf || (!sent && flow_is_done(&tunnel->up, worker, upstream));
        bool got_all = worker->watch.deaf || (!got && flow_is_done(&tunnel->down, upstream, worker));

        if (sent_all && got_all && !connection_awaits_receipt(connection, upstream))
                return end_tunnel(connection, tunnel);
        return sent || got ? STEP_AGAIN : STEP_WAIT;
}

static const struct service tunnelling = { serve_tunnel, sizeof(struct tunnel), release_tunnel };

/* A TLS ClientHello does not count as data that could be lost: its sender waits for the server before it says
 * more. */
static bool has_sent_something(struct stream *worker)
{
        struct bytes first = stream_peek(worker);

        return first.size && !(first.size >= 2 && memcmp(first.data, "\026\003", 2) == 0);
}

static enum step serve_dialling(struct connection *connection)
{
        bool asked = *(bool *)connection->state;
        struct stream *worker = connection->worker;
        cloche_error error;

        if (worker->watch.deaf && !has_sent_something(worker) && (worker->ended || worker->unread.size))
                return STEP_END;

        int state = dial_advance(&connection->dial, &connection->course, &connection->actor,
                                 &connection->upstream, &error);
        if (!state)
                return STEP_WAIT;
        if (state == -HTTP_STATUS_BAD_GATEWAY && has_sent_something(worker))
                connection_note_loss(connection, 0, "the server cannot be reached");
        if (state > 0 && connection->course.grants)
                tally_host(&connection->course.target);
        if (asked && state > 0)
                buffer_format(&worker->output, HTTP_TUNNEL_OPEN);
        else if (asked)
                http_write_own_answer(&worker->output, (unsigned)-state, error.message, false, true);
        connection_switch(connection, state > 0 ? &tunnelling : asked ? &closing : &breaking_off);
        return STEP_AGAIN;
}

void tunnel_out(struct connection *connection, bool asked)
{
        static const struct service dialling = { .serve = serve_dialling, sizeof(bool) };
        bool *state = connection_switch(connection, &dialling);

        connection->course.kind = COURSE_TUNNEL;
        if (state)
                *state = asked;
}

struct entry {
        struct inner_sockets sockets;
        struct inner_port port;
};

static void release_entry(void *state)
{
        struct entry *entry = state;

        close_fd(&entry->sockets.ipv4);
        close_fd(&entry->sockets.ipv6);
}

/* A server that listens on `localhost` may have taken either of its addresses. */
static enum step serve_entering(struct connection *connection)
{
        struct entry *entry = connection->state;
        int *next = entry->sockets.ipv4 >= 0 ? &entry->sockets.ipv4 : &entry->sockets.ipv6;

        if (connection->worker && !connection->worker->watch.writable)
                return STEP_WAIT;
        if (connection->worker && stream_is_connected(connection->worker)) {
                connection_switch(connection, &tunnelling);
                return STEP_AGAIN;
        }
        stream_close(&connection->worker);
        if (*next < 0) {
                stream_spoil(connection->upstream);
                return STEP_END;
        }
        const bool is_ipv4 = next == &entry->sockets.ipv4;
        struct in6_addr loopback = is_ipv4 ? address_of_number(INADDR_LOOPBACK) : in6addr_loopback;
        union socket_address address =
                socket_address_of(&loopback, is_ipv4 ? entry->port.ipv4 : entry->port.ipv6);
        connection_attach(connection,
                          stream_connect(take_fd(next), &address, sizeof address, &connection->actor));
        return STEP_AGAIN;
}

void tunnel_in(struct connection *connection, struct inner_sockets sockets, struct inner_port port)
{
        static const struct service entering = { serve_entering, sizeof(struct entry), release_entry };
        struct entry *entry = connection_switch(connection, &entering), given = { sockets, port };

        if (entry)
                *entry = given;
        else
                release_entry(&given);
}

struct loan {
        struct buffer requests;
        struct flow down;
};

static void release_loan(void *state)
{
        struct loan *loan = state;

        buffer_release(&loan->requests);
        flow_release(&loan->down);
}

static enum step serve_agent(struct connection *connection)
{
        struct loan *loan = connection->state;
        struct stream *worker = connection->worker, *agent = connection->upstream;
        struct bytes bytes = stream_backlog(agent) ? (struct bytes){ 0 } : stream_read(worker);

        buffer_append(&loan->requests, bytes.data, bytes.size);
        int refused = agent_filter(&loan->requests, &agent->output);
        for (int i = 0; i < refused; i++)
                tally_refused("agent", "a change",
                              "refused a request to the ssh agent; a worker can only list its keys and sign");

        bool moved = stream_flush(agent);
        if (worker->ended)
                stream_shut(agent);
        moved |= flow_advance(&loan->down, agent, worker);
        if (refused < 0 || worker->watch.deaf || flow_is_done(&loan->down, agent, worker))
                return STEP_END;
        return moved || bytes.size ? STEP_AGAIN : STEP_WAIT;
}

void tunnel_to_agent(struct connection *connection)
{
        static const struct service lending = { serve_agent, sizeof(struct loan), release_loan };
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        cloche_error error;

        snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("SSH_AUTH_SOCK") ?: "/");
        connection->upstream = stream_connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                              &address, sizeof address, &connection->actor);
        if (connection->upstream) {
                tally_used("agent", "ssh");
                connection_switch(connection, &lending);
        } else {
                error_set(&error, errno, "cannot reach the caller's ssh agent");
                tally_failed(error.message);
        }
}
