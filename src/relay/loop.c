#include "relay/loop.h"

#include <sys/epoll.h>

#include "base/scoped.h"

static TAILQ_HEAD(, task) all = TAILQ_HEAD_INITIALIZER(all), ready = TAILQ_HEAD_INITIALIZER(ready);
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

void task_wake(struct task *task)
{
        if (task->is_ready)
                return;
        task->is_ready = true;
        TAILQ_INSERT_TAIL(&ready, task, among_ready);
        ready_count++;
}

static void take_from_ready(struct task *task)
{
        if (!task->is_ready)
                return;
        task->is_ready = false;
        TAILQ_REMOVE(&ready, task, among_ready);
        ready_count--;
}

void task_wake_at(struct task *task, uint64_t time)
{
        if (time < task->alarm)
                task->alarm = time;
        if (time < first_alarm)
                first_alarm = time;
}

void task_start(struct task *task, void (*advance)(struct task *task))
{
        *task = (struct task){ .advance = advance, .alarm = NEVER };
        TAILQ_INSERT_TAIL(&all, task, among_all);
        task_wake(task);
}

void task_end(struct task *task)
{
        take_from_ready(task);
        TAILQ_REMOVE(&all, task, among_all);
}

void loop_wake_all(void)
{
        struct task *task;

        TAILQ_FOREACH(task, &all, among_all)
        task_wake(task);
}

/* Alarms are seldom due, so a look at every task costs less than keeping them in order. */
static void ring_alarms(uint64_t now)
{
        struct task *task;

        first_alarm = NEVER;
        TAILQ_FOREACH(task, &all, among_all)
        if (task->alarm <= now)
                task_wake(task);
        else
                task_wake_at(task, task->alarm);
}

/* No task runs in here, so none can free a watch that a later event names. */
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
                task_wake(watch->task);
        }
        uint64_t now = clock_now();
        if (first_alarm <= now)
                ring_alarms(now);
}

void loop_run(void)
{
        for (size_t left = ready_count; left && ready_count; left--) {
                struct task *task = TAILQ_FIRST(&ready);

                take_from_ready(task);
                task->alarm = NEVER;
                task->advance(task);
        }
}
