/* cloche-relay serves the network grants of one sandbox. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/rlimits.h"
#include "relay/authority.h"
#include "relay/connection.h"
#include "relay/doors.h"
#include "relay/tally.h"
#include "relay/trust.h"

struct peer {
        struct actor actor;
        struct watch watch;
};

static struct settings settings;

/* The caller reports what is written here. This avoids exit(), since look-ups may still run on their
 * threads. */
static _Noreturn void give_up(const cloche_error *error)
{
        fputs(error->message, stderr);
        _exit(CLOCHE_STATUS_FAILED);
}

static int fill_trust_files(struct message *message, cloche_error *error)
{
        struct trust_files files;

        TRY(message_read(message, describe_trust_files, &files, error));
        TRY(trust_write(&files, error));
        if (files.awaited)
                channel_send(HELPER_SANDBOX_FD, HELPER_TRUST_WRITTEN, NULL, 0, CHANNEL_NO_WAIT);
        /* This is done now, while the worker's program is busy reading those files. */
        authority_prepare(&settings.network);
        return 0;
}

static int obey(struct message *message, cloche_error *error)
{
        struct open_door door;
        struct inner_sockets sockets;

        switch (message->type) {
        case HELPER_DOOR:
                TRY(message_read(message, describe_open_door, &door, error));
                return doors_add(&settings, door, error);
        case HELPER_TRUST:
                return fill_trust_files(message, error);
        case HELPER_SOCKETS:
                TRY(message_read(message, describe_inner_sockets, &sockets, error));
                doors_restock(sockets);
                return 0;
        case HELPER_FINISH:
                connections_finish();
                tally_begin_finishing();
                loop_wake_all();
                return 0;
        default:
                return fail(error, "it has got a message that it does not know");
        }
}

/* Gives whether the channel is still open. */
static bool read_messages(int channel)
{
        for (;;) {
                scoped_message struct message message = { 0 };
                cloche_error error;

                if (channel_receive(channel, CHANNEL_NO_WAIT, &message, &error) == 0 &&
                    obey(&message, &error) == 0)
                        continue;
                if (error.number != EAGAIN && error.number != EPIPE)
                        give_up(&error);
                return error.number == EAGAIN;
        }
}

static void hear_caller(struct actor *actor)
{
        (void)actor;
        if (!read_messages(HELPER_CALLER_FD))
                _exit(0);
        tally_flush();
}

static void hear_sandbox(struct actor *actor)
{
        (void)actor;
        read_messages(HELPER_SANDBOX_FD);
}

static int listen_to(struct peer *peer, int channel, void (*hear)(struct actor *), cloche_error *error)
{
        actor_start(&peer->actor, hear);
        peer->watch = (struct watch){ .fd = channel, .actor = &peer->actor };
        return loop_watch(&peer->watch) < 0 ? fail_errno(error, "cannot watch its channels") : 0;
}

static int start(cloche_error *error)
{
        static struct peer caller, sandbox;

        if (prctl(PR_SET_DUMPABLE, 0) < 0)
                return fail_errno(error, "cannot protect its memory");
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        raise_descriptor_limit();
        if (loop_open() < 0)
                return fail_errno(error, "cannot watch its channels");
        TRY(tally_open(error));
        TRY(settings_read(HELPER_CALLER_FD, &settings, error));
        if (settings.network.setup.trusts)
                TRY(authority_create(&settings.network, error));
        TRY(listen_to(&sandbox, HELPER_SANDBOX_FD, hear_sandbox, error));
        return listen_to(&caller, HELPER_CALLER_FD, hear_caller, error);
}

static bool has_delivered_all(void)
{
        if (!connections_are_finishing() || connection_count())
                return false;
        read_messages(HELPER_SANDBOX_FD);
        return doors_drain() && !connection_count();
}

int main(void)
{
        cloche_error error;

        if (start(&error) < 0)
                give_up(&error);
        for (bool finished = false;;) {
                loop_wait();
                tally_set_busy(true);
                loop_run();
                if (!finished && (finished = has_delivered_all()))
                        tally_finish();
                tally_set_busy(connection_count());
        }
}
