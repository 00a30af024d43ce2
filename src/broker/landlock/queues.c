#include "broker/landlock/queues.h"

#include <mqueue.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "broker/landlock/places.h"

/* As the kernel takes it, without a slash. */
struct queue_name {
        char text[NAME_MAX + 1];
};

static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(struct queue_name) names;
} own = { .lock = PTHREAD_MUTEX_INITIALIZER };

static verdict read_name(const struct call *call, struct queue_name *name)
{
        char asked[PATH_MAX];

        if (call_read_path(call, call->arguments[0], asked) < 0)
                return -errno;
        if (!*asked)
                return -ENOENT;
        size_t size =
                (size_t)snprintf(name->text, sizeof name->text, "%s%s", enclosure_of(call)->token, asked);
        return size < sizeof name->text ? 0 : -ENAMETOOLONG;
}

static struct queue_name *find(const struct queue_name *name)
{
        list_each (each, &own.names)
                if (same(each->text, name->text))
                        return each;
        return NULL;
}

static verdict unlink_queue(struct queue_name *known)
{
        verdict removed = verdict_of(syscall(SYS_mq_unlink, known->text));

        *known = own.names.items[--own.names.count];
        return removed;
}

/* The kernel judges a new queue's size by the limit of the process that makes it. */
static verdict open_within_limit(const struct call *call, const struct queue_name *name,
                                 const struct mq_attr *size)
{
        const int flags = (int)call->arguments[1];
        const mode_t mode = mode_for_caller(call, call->arguments[2] & ACCESSPERMS);
        struct rlimit callers, before;

        if (prlimit(call->thread, RLIMIT_MSGQUEUE, NULL, &callers) < 0 ||
            getrlimit(RLIMIT_MSGQUEUE, &before) < 0 ||
            setrlimit(RLIMIT_MSGQUEUE,
                      &(struct rlimit){ MIN(callers.rlim_cur, before.rlim_max), before.rlim_max }) < 0)
                return -errno;
        verdict opened = verdict_of(syscall(SYS_mq_open, name->text, flags, mode, size));
        setrlimit(RLIMIT_MSGQUEUE, &before);
        return opened;
}

/* Gives the broker's descriptor. A name is noted first, since a queue can be made and yet fail to open:
 * Landlock can allow queues only where /dev/mqueue is mounted. */
static verdict open_queue(const struct call *call, const struct queue_name *name, const struct mq_attr *size)
{
        const bool is_new = !find(name);

        if (is_new && !(call->arguments[1] & O_CREAT))
                return -ENOENT;
        if (is_new)
                list_add(&own.arena, &own.names, *name);
        if (!find(name))
                return -ENOMEM;
        verdict opened = open_within_limit(call, name, size);
        if (opened >= 0 || !is_new)
                return opened;
        return unlink_queue(find(name)) == 0 && opened == -EACCES ? -ENOSYS : opened;
}

verdict on_opening_queue(struct call *call)
{
        const bool has_size = (call->arguments[1] & O_CREAT) && call->arguments[3];
        struct queue_name name;
        struct mq_attr size;
        verdict result = read_name(call, &name)
                                 ?: has_size
                                    ? verdict_of(call_read(call, call->arguments[3], &size, sizeof size))
                                    : 0;

        if (result)
                return result;
        pthread_mutex_lock(&own.lock);
        result = open_queue(call, &name, has_size ? &size : NULL);
        pthread_mutex_unlock(&own.lock);
        if (result < 0)
                return result;
        scoped_fd int queue = (int)result;
        return call_inject(call, queue, true, true) < 0 ? -errno : VERDICT_GIVEN;
}

verdict on_unlinking_queue(struct call *call)
{
        struct queue_name name;
        verdict result = read_name(call, &name);

        if (result)
                return result;
        pthread_mutex_lock(&own.lock);
        struct queue_name *known = find(&name);
        result = known ? unlink_queue(known) : -ENOENT;
        pthread_mutex_unlock(&own.lock);
        return result;
}

void remove_queues(void)
{
        pthread_mutex_lock(&own.lock);
        while (own.names.count)
                unlink_queue(own.names.items);
        pthread_mutex_unlock(&own.lock);
}
