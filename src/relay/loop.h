/* The helper's one event loop. A task is woken by its descriptors or its alarm, and then does what it can. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/clock.h"

struct task {
        void (*advance)(struct task *task);
        uint64_t alarm;
        bool is_ready;
        TAILQ_ENTRY(task) among_all, among_ready;
};

/* The loop only sets these flags, and only on a change. Whoever meets EAGAIN clears the one concerned. */
struct watch {
        int fd;
        struct task *task;
        bool readable, writable;
        bool hung_up; /* the peer will send no more than it has */
        bool deaf;    /* the peer will take no more */
};

/* These two give 0, or -1 with errno set. A watch lasts until its descriptor is closed. */
int loop_open(void);
int loop_watch(struct watch *watch);

/* Sleeps until a task is ready. */
void loop_wait(void);

/* Advances each task that is ready, once. */
void loop_run(void);

void loop_wake_all(void);

/* It starts out ready. */
void task_start(struct task *task, void (*advance)(struct task *task));
void task_end(struct task *task);
void task_wake(struct task *task);

/* At the latest. Any wake-up clears the alarm, so a task that still waits sets it again. */
void task_wake_at(struct task *task, uint64_t time);
