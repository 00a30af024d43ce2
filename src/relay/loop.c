#include "relay/loop.h"

#include <sys/epoll.h>

#include "base/scoped.h"

static TAILQ_HEAD(, actor) all = TAILQ_HEAD_INITIALIZER(all), ready = TAILQ_HEAD_INITIALIZER(ready);
static size_t ready_count;
static uint64_t first_alarm = NEVER; /* or earlier, since alarms are cleared without regard to it */
static int events = -1;

int loop_open(void)
{
        return (events = epoll_create1(EPOLL_CLOEXEC)) < 0 ? -1 : 0;
}

int loop_watch(struct watch *watch)
{
        struct epoll_event entry = { .events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data.ptr = watch };

        return epoll_ctl(events, EPOLL_CTL_ADD, watch->fd, &entry);
}

void actor_wake(struct actor *actor)
{
        if (actor->is_ready)
                return;
        actor->is_ready = true;
        TAILQ_INSERT_TAIL(&ready, actor, among_ready);
        ready_count++;
}

static void take_from_ready(struct actor *actor)
{
        if (!actor->is_ready)
                return;
        actor->is_ready = false;
        TAILQ_REMOVE(&ready, actor, among_ready);
        ready_count--;
}

void actor_wake_at(struct actor *actor, uint64_t time)
{
        if (time < actor->alarm)
                actor->alarm = time;
        if (time < first_alarm)
                first_alarm = time;
}

void actor_start(struct actor *actor, void (*advance)(struct actor *actor))
{
        *actor = (struct actor){ .advance = advance, .alarm = NEVER };
        TAILQ_INSERT_TAIL(&all, actor, among_all);
        actor_wake(actor);
}

void actor_end(struct actor *actor)
{
        take_from_ready(actor);
        TAILQ_REMOVE(&all, actor, among_all);
}

void loop_wake_all(void)
{
        struct actor *actor;

        TAILQ_FOREACH(actor, &all, among_all)
        actor_wake(actor);
}

/* Alarms are seldom due, so a look at every actor costs less than keeping them in order. */
static void ring_alarms(uint64_t now)
{
        struct actor *actor;

        first_alarm = NEVER;
        TAILQ_FOREACH(actor, &all, among_all)
        if (actor->alarm <= now)
                actor_wake(actor);
        else
                actor_wake_at(actor, actor->alarm);
}

/* No actor runs in here, so none can free a watch that a later event names. */
void loop_wait(void)
{
        struct epoll_event seen[128];
        int count = epoll_wait(events, seen, COUNT(seen), ready_count ? 0 : milliseconds_until(first_alarm));

        for (int i = 0; i < count; i++) {
                struct watch *watch = seen[i].data.ptr;
                uint32_t what = seen[i].events;

                watch->readable |= (what & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
                watch->writable |= (what & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
                watch->hung_up |= (what & (EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0;
                watch->deaf |= (what & EPOLLERR) != 0;
                actor_wake(watch->actor);
        }
        uint64_t now = clock_now();
        if (first_alarm <= now)
                ring_alarms(now);
}

void loop_run(void)
{
        for (size_t left = ready_count; left && ready_count; left--) {
                struct actor *actor = TAILQ_FIRST(&ready);

                take_from_ready(actor);
                actor->alarm = NEVER;
                actor->advance(actor);
        }
}
