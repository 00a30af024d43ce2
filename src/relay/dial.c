#include "relay/dial.h"

#include <stdio.h>

#include "network/doors.h"
#include "relay/lookup.h"
#include "relay/passage.h"
#include "relay/policy.h"
#include "relay/tally.h"
#include "relay/tls.h"

#define PATIENCE (30 * SECOND)
/* After this, the next address is tried beside those that have not answered (RFC 8305). */
#define HEAD_START (250 * MILLISECOND)
/* Behind a proxy, the name server may answer nothing. It then gets this long for each name, once in a
 * pause. One slow name must not spare the others their check. */
#define PATIENCE_BEHIND_PARENT SECOND
#define PAUSE_BEHIND_PARENT (300 * SECOND)

enum {
        /* With more, the oldest is waited for again. */
        MOST_PAUSED_NAMES = 64,
};

static struct pause {
        char host[HOST_SIZE];
        uint64_t end;
} pauses[MOST_PAUSED_NAMES];

struct dial {
        struct course course;
        struct actor *actor;
        uint64_t deadline;
        size_t step;

        bool has_parent;
        struct parent parent;
        struct lookup lookup;
        uint64_t check_deadline; /* for the look-up of a target behind the parent */
        struct stream *attempts[COUNT(((struct found *)0)->addresses)];
        size_t attempt_count;
        uint64_t next_attempt;
        int last_errno;
        bool is_private; /* no address is allowed */

        struct stream *stream;
        bool shaking_hands;
        struct passage passage;
};

/* The grants must agree too, or the proxy could take over a relay's connection to an address that it would
 * have refused. */
bool course_equals(const struct course *a, const struct course *b)
{
        return a->kind == b->kind && a->grants == b->grants && endpoint_equals(&a->target, &b->target);
}

static bool forwards(const struct course *course, const struct parent *parent)
{
        return course->kind == COURSE_HTTP && (parent->kind == PARENT_HTTP || parent->kind == PARENT_HTTPS);
}

bool course_is_forwarded(const struct course *course, struct parent *parent)
{
        const char *url = course->kind == COURSE_HTTP ? parent_choose(&course->target, false) : NULL;

        return url && parent_parse(url, parent) && forwards(course, parent);
}

static const struct endpoint *first_hop(const struct dial *dial)
{
        return dial->has_parent ? &dial->parent.endpoint : &dial->course.target;
}

/* Each step gives 1 when it is done, and 0 while it has to wait. */

static int choose_parent(struct dial *dial, cloche_error *error)
{
        const char *url = parent_choose(&dial->course.target, dial->course.kind != COURSE_HTTP);

        dial->has_parent = url;
        if (url && !parent_parse(url, &dial->parent))
                return fail(error,
                            "its URL is malformed; write it as http://[USER:PASSWORD@]HOST:PORT, or with "
                            "https:// or socks5h://");
        return 1;
}

static int refuse_as_private(struct dial *dial, cloche_error *error)
{
        dial->is_private = true;
        return refuse_private_host(&dial->course.target, error);
}

/* An exact grant allows any address. Whoever writes socks5h or socks4a wants no name looked up here. */
static bool is_checked_behind_parent(const struct dial *dial)
{
        return dial->has_parent && !dial->parent.keeps_names && dial->course.grants &&
               !grants_allow_address(dial->course.grants, &dial->course.target, &in6addr_any);
}

/* The parent may pick any of the addresses. 198.18.0.0/15 says nothing of them: some proxies, and a sandbox
 * around this one, give every name a number from there. */
static int judge_parents_choices(struct dial *dial, cloche_error *error)
{
        const struct found *found = &dial->lookup.found;

        for (const struct in6_addr *address = found->addresses; address < found->addresses + found->count;
             address++)
                if ((address_number(address) ^ OWN_ADDRESS) >> (32 - OWN_PREFIX_BITS) &&
                    !grants_allow_address(dial->course.grants, &dial->course.target, address))
                        return refuse_as_private(dial, error);
        return 1;
}

static bool is_paused(const char *host)
{
        for (const struct pause *pause = pauses; pause < pauses + COUNT(pauses); pause++)
                if (same(pause->host, host) && clock_now() < pause->end)
                        return true;
        return false;
}

static void begin_pause(const char *host)
{
        static size_t count;
        struct pause *pause = &pauses[count++ % COUNT(pauses)];

        snprintf(pause->host, sizeof pause->host, "%s", host);
        pause->end = clock_now() + PAUSE_BEHIND_PARENT;
}

/* The parent looks the name up again, so this catches only what both are told. Without an answer here, the
 * parent alone decides. */
static int check_behind_parent(struct dial *dial, cloche_error *error)
{
        const char *host = dial->course.target.host;

        if (!is_checked_behind_parent(dial) || (!dial->lookup.reply && is_paused(host)))
                return 1;
        /* The wait for a thread is not the name server's silence, and lets no request pass. */
        if (!dial->lookup.reply && !lookup_has_threads_to_spare()) {
                actor_wake_at(dial->actor, clock_now() + LOOKUP_RETRY);
                return 0;
        }
        dial->check_deadline = dial->check_deadline ?: clock_now() + PATIENCE_BEHIND_PARENT;

        const int state = lookup_advance(&dial->lookup, host, dial->actor, NULL);
        if (!state && clock_now() < dial->check_deadline) {
                actor_wake_at(dial->actor, dial->check_deadline);
                return 0;
        }
        if (!state && !is_paused(host))
                begin_pause(host);
        stream_close(&dial->lookup.reply);
        return state > 0 ? judge_parents_choices(dial, error) : 1;
}

static int look_up(struct dial *dial, cloche_error *error)
{
        return lookup_advance(&dial->lookup, first_hop(dial)->host, dial->actor, error);
}

/* Judges the very addresses that will be connected to, so the name cannot resolve differently in between. */
static int judge_addresses(struct dial *dial, cloche_error *error)
{
        struct found *found = &dial->lookup.found;
        size_t kept = 0;

        if (dial->has_parent || !dial->course.grants)
                return 1;
        for (size_t i = 0; i < found->count; i++)
                if (grants_allow_address(dial->course.grants, &dial->course.target, &found->addresses[i]))
                        found->addresses[kept++] = found->addresses[i];
        found->count = kept;
        return kept ? 1 : refuse_as_private(dial, error);
}

/* Gives whether some are still under way. */
static bool review_attempts(struct dial *dial)
{
        bool under_way = false;

        for (struct stream **each = dial->attempts; each < dial->attempts + dial->attempt_count; each++) {
                if (!*each || dial->stream)
                        continue;
                if (!(*each)->watch.writable) {
                        under_way = true;
                } else if (stream_is_connected(*each)) {
                        dial->stream = take(*each);
                } else {
                        dial->last_errno = errno;
                        stream_close(each);
                }
        }
        return under_way;
}

static int connect_to_any(struct dial *dial, cloche_error *error)
{
        const struct found *found = &dial->lookup.found;
        bool under_way = review_attempts(dial);

        if (dial->stream)
                return 1;
        while (dial->attempt_count < found->count && (!under_way || clock_now() >= dial->next_attempt)) {
                union socket_address address =
                        socket_address_of(&found->addresses[dial->attempt_count], first_hop(dial)->port);
                int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

                if (!(dial->attempts[dial->attempt_count++] =
                              stream_connect(fd, &address, sizeof address, dial->actor))) {
                        dial->last_errno = dial->last_errno ?: errno;
                        continue;
                }
                under_way = true;
                dial->next_attempt = clock_now() + HEAD_START;
        }
        if (dial->attempt_count < found->count)
                actor_wake_at(dial->actor, dial->next_attempt);
        return under_way ? 0 : fail(error, "%s", strerror(dial->last_errno));
}

static int secure(struct dial *dial, const char *host, cloche_error *error)
{
        if (!dial->shaking_hands)
                stream_secure(dial->stream, tls_for_upstream(host));

        int state = stream_shake_hands(dial->stream);
        dial->shaking_hands = state == 0;
        return state < 0 ? tls_explain(dial->stream->tls, error) : state;
}

static int secure_parent(struct dial *dial, cloche_error *error)
{
        return dial->parent.kind == PARENT_HTTPS ? secure(dial, dial->parent.endpoint.host, error) : 1;
}

static int pass_parent(struct dial *dial, cloche_error *error)
{
        if (!dial->has_parent || forwards(&dial->course, &dial->parent))
                return 1;
        return passage_advance(&dial->passage, &dial->parent, &dial->course.target, dial->stream, error);
}

static int secure_target(struct dial *dial, cloche_error *error)
{
        return dial->course.kind == COURSE_HTTPS ? secure(dial, dial->course.target.host, error) : 1;
}

static int take_steps(struct dial *dial, cloche_error *error)
{
        static int (*const steps[])(struct dial *, cloche_error *) = {
                choose_parent,  check_behind_parent, look_up,     judge_addresses,
                connect_to_any, secure_parent,       pass_parent, secure_target,
        };
        int state = 1;

        while (dial->step < COUNT(steps) && (state = steps[dial->step](dial, error)) > 0)
                dial->step++;
        if (state)
                return state;
        actor_wake_at(dial->actor, dial->deadline);
        return clock_now() < dial->deadline ? 0 : fail(error, "%s", strerror(ETIMEDOUT));
}

int dial_advance(struct dial **dial, const struct course *course, struct actor *actor, struct stream **stream,
                 cloche_error *error)
{
        if (!*dial && (*dial = malloc(sizeof **dial)))
                **dial = (struct dial){ *course, actor, .deadline = clock_now() + PATIENCE };

        int state = *dial ? take_steps(*dial, error) : fail_memory(error);
        if (!state)
                return 0;
        scoped(dial_free) struct dial *ended = take(*dial);
        if (state > 0) {
                *stream = take(ended->stream);
                return 1;
        }
        if (ended && ended->is_private)
                return -HTTP_STATUS_FORBIDDEN;
        error_prefix(error, "cannot reach %s:%u%s", course->target.host, course->target.port,
                     ended && ended->has_parent ? " through the caller's proxy" : "");
        /* The failure also becomes a notice: few clients show the text of a failed CONNECT, and a plain
         * connection has no way to send one. */
        tally_failed(error->message);
        return -HTTP_STATUS_BAD_GATEWAY;
}

void dial_free(struct dial **dial)
{
        scoped_free struct dial *freed = take(*dial);

        if (!freed)
                return;
        for (size_t i = 0; i < freed->attempt_count; i++)
                stream_close(&freed->attempts[i]);
        stream_close(&freed->lookup.reply);
        stream_close(&freed->stream);
        buffer_release(&freed->parent.login);
        passage_release(&freed->passage);
}
