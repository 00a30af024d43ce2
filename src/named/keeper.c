/* A named sandbox's keeper: its life, and the loop over its callers. */
#include "named/state.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "base/shrink.h"
#include "named/peer.h"

#define USUAL_LOG_LIMIT (256 * 1024)
/* After the sandbox's end, for callers to take the last of their output. */
#define LAST_CALL (3 * SECOND)

/* `line` is redacted. The relay does not know which command it has refused, so each that runs is told. */
static void spread_notice(void *context, const char *line)
{
        cloche_keeper *keeper = context;
        scoped_buffer struct buffer text = { 0 };

        if (keeper->notice)
                keeper->notice(keeper->notice_context, line);
        if (!keeper->sandbox)
                return;
        buffer_format(&text, "cloche: %s\n", line);
        log_write(&keeper->log, text.data, text.size);
        list_each (visit, &keeper->visits)
                if (*visit)
                        command_notice(*visit, line);
}

static int start_sandbox(cloche_keeper *keeper, const cloche_spec *spec, const cloche_secrets *secrets,
                         cloche_error *error)
{
        cloche_spec own = *spec; /* shallow, and only read */
        cloche_sandbox *sandbox = NULL;

        keeper->notice = spec->host.notice;
        keeper->notice_context = spec->host.notice_context;
        keeper->log.limit = spec->log_limit_given ? spec->log_limit : USUAL_LOG_LIMIT;
        keeper->owns_process = spec->fork.process_text.data != NULL;
        cloche_spec_on_notice(&own, spread_notice, keeper);
        TRY(cloche_sandbox_start(&own, secrets, &sandbox, error));
        keeper->sandbox = sandbox;
        keeper->started = time(NULL);
        return 0;
}

/* Only commands count as use. A look at the log or the list does not keep a sandbox alive. */
static int time_idleness(cloche_keeper *keeper, bool is_idle)
{
        if (!keeper->idle || keeper->sandbox_has_ended || is_idle == keeper->is_idle)
                return 0;
        keeper->is_idle = is_idle;
        return events_set_timer(keeper->events, &keeper->timer, is_idle ? keeper->idle : 0, EVENT_TIMER);
}

static int watch(cloche_keeper *keeper)
{
        const struct events events = keeper->events;

        TRY(events_watch(events, keeper->claim.listener, EPOLLIN, EVENT_LISTENER));
        TRY(events_watch(events, cloche_sandbox_fd(keeper->sandbox), EPOLLIN, EVENT_LIFE));
        TRY(events_watch(events, keeper->errands.fd, EPOLLIN, EVENT_ERRANDS));
        if (keeper->claim.watch >= 0)
                TRY(events_watch(events, keeper->claim.watch, EPOLLIN, EVENT_NAME));
        return time_idleness(keeper, true);
}

int cloche_keeper_start(const char *name, const cloche_spec *spec, const cloche_secrets *secrets,
                        uint64_t idle_ns, cloche_keeper **started, cloche_error *error)
{
        scoped(cloche_keeper_free_pointer) cloche_keeper *keeper = malloc(sizeof *keeper);

        if (!keeper)
                return fail_memory(error);
        *keeper = (cloche_keeper){
                .claim = NO_CLAIM, .errands = NO_ERRANDS, .events.epoll = -1, .idle = idle_ns, .timer = -1
        };
        TRY(name_claim(name, &keeper->claim, error));
        TRY(start_sandbox(keeper, spec, secrets, error));
        TRY(errands_open(&keeper->errands, error));
        if ((keeper->events.epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 || watch(keeper) < 0)
                return fail_errno(error, "cannot serve the sandbox %s", name);
        *started = take(keeper);
        return 0;
}

static void visit_free(struct visit *visit)
{
        if (visit->worker)
                events_forget(visit->events, cloche_worker_fd(visit->worker));
        cloche_worker_free(visit->worker);
        if (visit->has_request)
                remote_request_close(&visit->request);
        visit_hang_up(visit);
        digest_cache_free(visit->digests);
        message_release(&visit->message);
        free(visit);
}

static int add_visit(cloche_keeper *keeper, int *channel, cloche_error *error)
{
        size_t place = 0;

        while (place < keeper->visits.count && keeper->visits.items[place])
                place++;
        if (place == keeper->visits.count)
                list_add(&keeper->arena, &keeper->visits, NULL);

        struct events events =
                events_from(keeper->events, FIRST_VISIT_EVENT + (uint32_t)place * VISIT_EVENT_COUNT);
        scoped_free struct visit *visit = place < keeper->visits.count ? malloc(sizeof *visit) : NULL;
        if (!visit || events_watch(events, *channel, EPOLLIN, VISIT_EVENT_CHANNEL) < 0)
                return fail_errno(error, "the sandbox cannot take another caller");
        *visit = (struct visit){
                .keeper = keeper, .events = events, .channel = take_fd(channel), .state = VISIT_NEW
        };
        keeper->visits.items[place] = take(visit);
        return 0;
}

/* Without descriptors, callers wait in the socket's queue until another has left. */
static void set_full(cloche_keeper *keeper, bool is_full)
{
        if (is_full != keeper->is_full && keeper->claim.listener >= 0)
                events_watch(keeper->events, keeper->claim.listener, is_full ? 0 : EPOLLIN, EVENT_LISTENER);
        keeper->is_full = is_full;
}

static void admit(cloche_keeper *keeper)
{
        scoped_fd int channel = accept4(keeper->claim.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        cloche_error error;

        if (channel < 0)
                set_full(keeper, errno == EMFILE);
        else if (peer_check_caller(channel, &error) < 0 || add_visit(keeper, &channel, &error) < 0)
                channel_send(channel, MESSAGE_FAILED, &error, sizeof error, CHANNEL_NO_WAIT);
}

static void release_name(cloche_keeper *keeper, bool has_died)
{
        events_forget(keeper->events, keeper->claim.listener);
        events_forget(keeper->events, keeper->claim.watch);
        claim_release(&keeper->claim, has_died);
}

static bool is_in(const struct visit *visit, unsigned states)
{
        return visit && (states & visit->state);
}

static bool has_visit_in(const cloche_keeper *keeper, unsigned states)
{
        list_each (visit, &keeper->visits)
                if (is_in(*visit, states))
                        return true;
        return false;
}

static void follow_life(cloche_keeper *keeper)
{
        int state = keeper->sandbox_has_ended ? 0 : cloche_sandbox_poll(keeper->sandbox, 0, NULL);
        const cloche_worker *life = keeper->sandbox->life;
        const cloche_error *failure = life->link->has_failure ? &life->link->failure : &life->failure;

        if (failure->status && !keeper->has_told_failure)
                streams_notice(&keeper->sandbox->life->streams, failure->message);
        keeper->has_told_failure = failure->status;
        if (!state)
                return;
        keeper->sandbox_has_ended = true;
        events_forget(keeper->events, cloche_sandbox_fd(keeper->sandbox));
        bool has_died = state < 0 || cloche_sandbox_result(keeper->sandbox)->reason == CLOCHE_LIMIT;
        release_name(keeper, has_died && !has_visit_in(keeper, VISIT_STOPPING));
        keeper->deadline = clock_now() + LAST_CALL;
        if (events_set_timer(keeper->events, &keeper->timer, LAST_CALL, EVENT_TIMER) < 0)
                keeper->deadline = 0;
}

static void handle_visit(cloche_keeper *keeper, struct visit *visit, uint32_t event)
{
        if (event == VISIT_EVENT_CHANNEL) {
                visit_hear(visit);
                return;
        }
        /* A refusal or a failure must reach the command before the end that it has caused. */
        follow_life(keeper);
        command_move(visit);
}

static void handle(cloche_keeper *keeper, uint32_t event)
{
        if (event >= FIRST_VISIT_EVENT)
                handle_visit(keeper, keeper->visits.items[(event - FIRST_VISIT_EVENT) / VISIT_EVENT_COUNT],
                             (event - FIRST_VISIT_EVENT) % VISIT_EVENT_COUNT);
        else if (event == EVENT_LISTENER)
                admit(keeper);
        else if (event == EVENT_LIFE)
                follow_life(keeper);
        else if (event == EVENT_ERRANDS)
                for (struct errand *errand; (errand = errands_take(&keeper->errands));)
                        command_launch(errand->context, errand->result, &errand->failure);
        else if (event != EVENT_NAME || !claim_holds(&keeper->claim))
                cloche_sandbox_stop(keeper->sandbox);
}

/* Visits are freed only here, between two rounds of events. */
static void tidy_up(cloche_keeper *keeper)
{
        const bool log_is_whole =
                keeper->sandbox_has_ended && !has_visit_in(keeper, VISIT_RUNNING | VISIT_ECHOING);

        list_each (place, &keeper->visits) {
                struct visit *visit = *place;

                if (is_in(visit, VISIT_READING) && log_is_whole)
                        visit->last = MIN(visit->last, keeper->log.end);
                if (is_in(visit, VISIT_READING) && !visit->awaits_room)
                        visit_send_log(visit);
                if (is_in(visit, VISIT_OVER)) {
                        visit_free(take(*place));
                        set_full(keeper, false);
                }
        }
        time_idleness(keeper, !has_visit_in(keeper, VISIT_HASHING | VISIT_HASHED | VISIT_RUNNING));
}

static bool is_done(const cloche_keeper *keeper)
{
        const unsigned busy = VISIT_RUNNING | VISIT_ECHOING | VISIT_READING;

        return keeper->sandbox_has_ended && (clock_now() >= keeper->deadline || !has_visit_in(keeper, busy));
}

int cloche_keeper_poll(cloche_keeper *keeper, int timeout_ms, cloche_error *error)
{
        const uint64_t deadline = deadline_after(timeout_ms);

        while (!is_done(keeper)) {
                struct epoll_event ready[32];
                uint64_t rest = keeper->owns_process ? shrink_when_due(&keeper->rest) : NEVER;
                int count = epoll_wait(keeper->events.epoll, ready, COUNT(ready),
                                       milliseconds_until(MIN(deadline, rest)));

                if (count < 0 && errno != EINTR)
                        return fail_errno(error, "cannot serve the sandbox %s", keeper->claim.name);
                for (int i = 0; i < count; i++)
                        handle(keeper, ready[i].data.u32);
                if (count > 0)
                        keeper->rest = rest_from_now();
                tidy_up(keeper);
                if (!is_done(keeper) && milliseconds_until(deadline) == 0)
                        return 0;
        }
        return cloche_sandbox_poll(keeper->sandbox, 0, error);
}

int cloche_keeper_fd(const cloche_keeper *keeper)
{
        return keeper->events.epoll;
}

void cloche_keeper_stop(const cloche_keeper *keeper)
{
        cloche_sandbox_stop(keeper->sandbox);
}

void cloche_keeper_free(cloche_keeper *keeper)
{
        if (!keeper)
                return;
        release_name(keeper, false);
        list_each (visit, &keeper->visits)
                if (is_in(*visit, VISIT_HASHING))
                        digest_cache_cancel((*visit)->digests);
        errands_join(&keeper->errands);
        list_each (visit, &keeper->visits)
                if (*visit && (*visit)->state != VISIT_STOPPING)
                        visit_free(take(*visit));
        cloche_sandbox_free(keeper->sandbox);
        /* Last, so that all is gone when `stop` returns. */
        list_each (visit, &keeper->visits)
                if (*visit) {
                        channel_send((*visit)->channel, MESSAGE_STOP, &keeper->owns_process,
                                     sizeof keeper->owns_process, CHANNEL_NO_WAIT);
                        visit_free(*visit);
                }
        close_fd(&keeper->errands.fd);
        close_fd(&keeper->timer);
        close_fd(&keeper->events.epoll);
        buffer_release(&keeper->log.ring);
        arena_release(&keeper->arena);
        free(keeper);
}
