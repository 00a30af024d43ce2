/* What a keeper does with a caller's request. */
#include "named/state.h"

#include <sys/param.h>

#include "backend/backend.h"
#include "launch/scrub.h"
#include "spec/settings.h"

enum {
        LOG_PIECE = 32 * 1024,
};

static int open_terminal(struct visit *visit, cloche_error *error)
{
        scoped_fd int master = -1;

        TRY(terminal_open_master(&visit->keeper->sandbox->life->link->root, &master, error));
        return channel_write(visit->channel, MESSAGE_OPEN_TERMINAL, describe_descriptor, &master, error);
}

static json_t *describe_keeper(const cloche_keeper *keeper)
{
        const cloche_worker *life = keeper->sandbox->life;
        const char *workspace = life->plan->workspace;
        struct bytes profile = setting_choice("profile", (int)life->plan->profile_name);
        char started[sizeof "2000-01-01T00:00:00Z"] = "";
        json_int_t running = 0;
        struct tm parts;

        strftime(started, sizeof started, "%FT%TZ", gmtime_r(&keeper->started, &parts));
        list_each (visit, &keeper->visits)
                running += *visit && (*visit)->state == VISIT_RUNNING;
        // clang-format off
        return json_pack("{ss si ss ss% so sI sI}",
                         "name", keeper->claim.name,
                         "pid", getpid(),
                         "started", started,
                         "profile", profile.data, profile.size,
                         "workspace", workspace ? scrub_text(life->matcher, bytes_of(workspace)) : json_null(),
                         "running", running,
                         "commands", (json_int_t)keeper->commands);
        // clang-format on
}

static int describe(struct visit *visit, cloche_error *error)
{
        scoped_json json_t *description = describe_keeper(visit->keeper);
        scoped_buffer struct buffer text = { 0 };

        TRY(json_write(description, JSON_COMPACT, &text, error));
        channel_send(visit->channel, MESSAGE_DESCRIBE, text.data, text.size, CHANNEL_NO_WAIT);
        visit->state = VISIT_OVER;
        return 0;
}

static int send_piece(struct visit *visit)
{
        const struct log *log = &visit->keeper->log;
        static const char gap[] = "\ncloche: older output was dropped; start --log-limit keeps more\n";

        if (visit->position < log_start(log)) {
                TRY(channel_send(visit->channel, MESSAGE_LOG, gap + !visit->position,
                                 strlen(gap + !visit->position), CHANNEL_NO_WAIT));
                visit->position = log_start(log);
        }
        struct bytes piece = log_read(log, visit->position);
        piece.size = MIN(piece.size, LOG_PIECE);
        if (piece.size)
                TRY(channel_send(visit->channel, MESSAGE_LOG, piece.data, piece.size, CHANNEL_NO_WAIT));
        visit->position += piece.size;
        return 0;
}

void visit_send_log(struct visit *visit)
{
        int result = 0;

        while (result == 0 && visit->position < MIN(visit->last, visit->keeper->log.end))
                result = send_piece(visit);
        if (result == 0 && visit->position >= visit->last &&
            (result = channel_send(visit->channel, MESSAGE_LOG, NULL, 0, CHANNEL_NO_WAIT)) == 0)
                visit->state = VISIT_OVER;

        bool is_full = result < 0 && errno == EAGAIN;
        if ((result < 0 && !is_full) || (is_full != visit->awaits_room &&
                                         events_watch(visit->events, visit->channel,
                                                      is_full ? EPOLLOUT : EPOLLIN, VISIT_EVENT_CHANNEL) < 0))
                visit->state = VISIT_OVER;
        visit->awaits_room = is_full;
}

static int serve(struct visit *visit, struct message *message, cloche_error *error)
{
        switch (message->type) {
        case MESSAGE_OPEN_TERMINAL:
                return open_terminal(visit, error);
        case MESSAGE_EXEC:
        case MESSAGE_DETACH:
                command_accept(visit, message);
                return 0;
        case MESSAGE_DESCRIBE:
                return describe(visit, error);
        case MESSAGE_READ_LOG:
        case MESSAGE_FOLLOW_LOG:
                visit->state = VISIT_READING;
                visit->last = message->type == MESSAGE_READ_LOG ? visit->keeper->log.end : NEVER;
                return 0;
        case MESSAGE_STOP:
                visit->state = VISIT_STOPPING;
                cloche_sandbox_stop(visit->keeper->sandbox);
                return 0;
        default:
                return fail_as(error, CLOCHE_ERROR_SYSTEM, "the sandbox's keeper does not know this request");
        }
}

static void see_off(struct visit *visit, const cloche_error *cause)
{
        if (visit->state == VISIT_RUNNING)
                return command_abandon(visit);
        if (visit->state == VISIT_NEW)
                visit_refuse(visit, cause);
        else if (visit->state == VISIT_HASHING)
                digest_cache_cancel(visit->digests);
        else
                visit->state = VISIT_OVER;
        visit_hang_up(visit);
}

void visit_hear(struct visit *visit)
{
        scoped_message struct message message = { 0 };
        cloche_error error;

        if (visit->channel < 0)
                return;
        if (channel_receive(visit->channel, CHANNEL_NO_WAIT, &message, &error) < 0) {
                if (error.number != EAGAIN)
                        see_off(visit, &error);
        } else if (visit->state == VISIT_RUNNING) {
                command_hear(visit, &message);
        } else if (visit->state == VISIT_HASHED) {
                command_launch(visit, 0, NULL);
        } else if (visit->state == VISIT_NEW && serve(visit, &message, &error) < 0) {
                visit_refuse(visit, &error);
        }
        if (visit->state == VISIT_READING)
                visit_send_log(visit);
}
