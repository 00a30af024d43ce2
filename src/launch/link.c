#include "launch/link.h"

#include <sys/socket.h>

int link_watch(struct link *link, struct events events, cloche_error *error)
{
        link->events = events;
        return events_watch(events, link->channel, EPOLLIN, 0) < 0
                       ? fail_errno(error, "cannot watch the worker")
                       : 0;
}

static int take_in(struct link *link, struct message *message, cloche_error *error)
{
        link->stopped = message->type == MESSAGE_STOPPED;
        link->has_started |= message->type == MESSAGE_STARTED;
        if (message->type >= FIRST_KEEPER_MESSAGE && link->hear_other)
                return link->hear_other(link->context, message, error);
        if (message->type == MESSAGE_READY)
                return message_read(message, describe_descriptor, &link->root, error);
        if (message->type == MESSAGE_CHANGES)
                return message_read(message, describe_descriptor, &link->changes, error);
        if (message->type == MESSAGE_OVERLAY)
                return message_read(message, describe_descriptor, &link->overlay, error);
        if (message->type == MESSAGE_FAILED && message_copy(message, error, sizeof *error))
                return -1;
        if (message->type == MESSAGE_ENDED)
                link->has_outcome = message_copy(message, &link->outcome, sizeof link->outcome);
        return 0;
}

static bool hear(struct link *link, enum channel_wait wait)
{
        scoped_message struct message message = { 0 };
        cloche_error error;

        if (link->closed || link->channel < 0)
                return false;
        bool received = channel_receive(link->channel, wait, &message, &error) == 0;
        if (received ? take_in(link, &message, &error) == 0 : error.number == EAGAIN)
                return received;
        bool has_failed = received || error.number != EPIPE ||
                          (link->hear_other && link->hear_other(link->context, NULL, &error) < 0);
        if (has_failed && !link->failure.status) {
                link->failure = error;
                link->has_failure = true;
        }
        if (!received) {
                events_forget(link->events, link->channel);
                link->closed = true;
        }
        return received;
}

bool link_hear(struct link *link)
{
        return hear(link, CHANNEL_NO_WAIT);
}

int link_check(const struct link *link, cloche_error *error)
{
        scoped_message struct message message = { 0 };
        bool is_waiting = channel_receive(link->channel, CHANNEL_PEEK, &message, NULL) == 0 &&
                          message.type == MESSAGE_FAILED && message_copy(&message, error, sizeof *error);

        return link->has_failure ? fail_with(error, &link->failure) : is_waiting ? -1 : 0;
}

bool link_request(const struct link *link, unsigned type, const void *body, size_t size)
{
        int number = errno;
        bool sent = channel_send(link->channel, type, body, size, CHANNEL_WAIT) == 0;

        errno = number;
        return sent;
}

void link_cut(struct link *link)
{
        if (link->channel >= 0)
                shutdown(link->channel, SHUT_WR);
        while (!link_has_ended(link))
                hear(link, CHANNEL_WAIT);
        if (!link->closed)
                events_forget(link->events, link->channel);
}

void link_release(struct link *link)
{
        close_fd(&link->channel);
        close_fd(&link->root);
        close_fd(&link->changes);
        close_fd(&link->overlay);
}
