/* The calls that reach a sandbox by its name. */
#include "named/names.h"

#include <signal.h>

#include "base/process.h"
#include "named/peer.h"
#include "named/protocol.h"

enum {
        DESCRIPTION_PATIENCE_MS = 1000,
};

/* The keeper is checked too, so that nothing is sent to a socket that a worker has planted. */
static int reach(const char *name, int *channel, int *pidfd, cloche_error *error)
{
        TRY(name_connect(name, channel, error));
        return peer_check_keeper(*channel, pidfd, error) < 0
                       ? fail_within(error, "cannot reach the sandbox %s", name)
                       : 0;
}

/* A keeper that has turned this process away has left its reason, which the next read finds. */
static int ask(const char *name, unsigned request, int *channel, int *pidfd, cloche_error *error)
{
        TRY(reach(name, channel, pidfd, error));
        if (channel_send(*channel, request, NULL, 0, CHANNEL_WAIT) < 0 && errno != EPIPE &&
            errno != ECONNRESET)
                return fail_errno(error, "cannot reach the sandbox %s", name);
        return 0;
}

int cloche_named_exec(const char *name, const cloche_spec *command, cloche_worker **worker,
                      cloche_error *error)
{
        scoped_fd int channel = -1;

        TRY(reach(name, &channel, NULL, error));
        return remote_exec(&channel, command, worker, error);
}

int cloche_named_detach(const char *name, const cloche_spec *command, cloche_error *error)
{
        scoped_fd int channel = -1;

        TRY(reach(name, &channel, NULL, error));
        return remote_detach(channel, command, error);
}

int cloche_named_logs(const char *name, bool follow, cloche_sink sink, void *context, cloche_error *error)
{
        scoped_fd int channel = -1;

        TRY(ask(name, follow ? MESSAGE_FOLLOW_LOG : MESSAGE_READ_LOG, &channel, NULL, error));
        for (;;) {
                scoped_message struct message piece = { 0 };

                TRY(remote_await(channel, MESSAGE_LOG, &piece, error));
                if (!piece.body.size)
                        return 0;
                if (sink(context, piece.body.data, piece.body.size) < 0)
                        return fail_errno(error, "cannot pass on the output");
        }
}

int cloche_named_stop(const char *name, cloche_error *error)
{
        scoped_message struct message answer = { 0 };
        scoped_fd int channel = -1, keeper = -1;
        bool process_ends = false;
        cloche_error cause;

        TRY(ask(name, MESSAGE_STOP, &channel, &keeper, error));
        /* One that is suspended would never read the request. */
        process_signal(keeper, SIGCONT);
        /* A keeper that hangs up had begun to end by itself. */
        if (remote_await(channel, MESSAGE_STOP, &answer, &cause) < 0 &&
            (answer.type == MESSAGE_FAILED || cause.number == ENOMEM))
                return fail_with(error, &cause);
        if (message_copy(&answer, &process_ends, sizeof process_ends) && process_ends)
                TEMP_FAILURE_RETRY(poll(&(struct pollfd){ keeper, POLLIN, 0 }, 1, -1));
        return 0;
}

/* Leaves out a sandbox that has gone or is out of reach. For one that is still being built, lists only the
 * name. */
static int list_one(const char *name, json_t *list, cloche_error *error)
{
        scoped_message struct message answer = { 0 };
        scoped_fd int channel = -1;
        json_t *description = NULL;
        cloche_error cause;

        if (ask(name, MESSAGE_DESCRIBE, &channel, NULL, &cause) < 0)
                return cause.number == EMFILE || cause.number == ENOMEM ? fail_with(error, &cause) : 0;
        if (poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, DESCRIPTION_PATIENCE_MS) == 0)
                description = json_pack("{ss}", "name", name);
        else if (remote_await(channel, MESSAGE_DESCRIBE, &answer, NULL) < 0)
                return 0;
        else
                TRY(json_parse(answer.body, name, 0, &description, error));
        return json_array_append_new(list, description) < 0 ? fail_memory(error) : 0;
}

int cloche_named_list(char **json, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *list = json_array();
        string_list names = { 0 };

        TRY(claimed_names(&arena, &names, error));
        list_each (name, &names)
                TRY(list_one(*name, list, error));
        return json_export(list, JSON_INDENT(2), json, error);
}
