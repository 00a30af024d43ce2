/* System V's shared memory, semaphores and queues, which Landlock does not cover. The broker makes each
 * without a key and keeps the keys itself, so the sandbox has keys of its own and can use only its own ids.
 */
#include <pthread.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "broker/landlock/enclosure.h"
#include "broker/landlock/queues.h"

struct family {
        int get, control;
        int flags_position;       /* in the call that gets one */
        int command_position;     /* in the call that controls one */
        int stat, info, stat_any; /* commands that go by the place in the host's table, and not by an id */
};

static const struct family memory = { SYS_shmget, SYS_shmctl, 2, 1, SHM_STAT, SHM_INFO, SHM_STAT_ANY };
static const struct family semaphores = { SYS_semget, SYS_semctl, 2, 2, SEM_STAT, SEM_INFO, SEM_STAT_ANY };
static const struct family queues = { SYS_msgget, SYS_msgctl, 1, 1, MSG_STAT, MSG_INFO, MSG_STAT_ANY };

struct object {
        const struct family *family;
        key_t key;
        int id;
};

static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(struct object) objects;
} own = { .lock = PTHREAD_MUTEX_INITIALIZER };

static long remove_object(const struct object *object)
{
        long arguments[4] = { object->id };

        arguments[object->family->command_position] = IPC_RMID;
        return syscall(object->family->control, arguments[0], arguments[1], arguments[2], arguments[3]);
}

static verdict get_object(const struct call *call, const struct family *family)
{
        struct object made = { family, (key_t)call->arguments[0], -1 };
        int flags = (int)call->arguments[family->flags_position];
        size_t count = own.objects.count;

        list_each (object, &own.objects)
                if (object->family == family && made.key != IPC_PRIVATE && object->key == made.key)
                        return (flags & IPC_CREAT) && (flags & IPC_EXCL) ? -EEXIST : object->id;
        if (made.key != IPC_PRIVATE && !(flags & IPC_CREAT))
                return -ENOENT;
        if ((made.id = (int)syscall(family->get, IPC_PRIVATE, call->arguments[1], call->arguments[2])) < 0)
                return -errno;
        list_add(&own.arena, &own.objects, made);
        if (own.objects.count > count)
                return made.id;
        remove_object(&made);
        return -ENOMEM;
}

/* The id is in a register, so the kernel can make the call. */
static verdict use_object(const struct call *call, const struct family *family)
{
        int command = call->number == family->control ? (int)call->arguments[family->command_position] : -1;

        if (command == family->stat || command == family->info || command == family->stat_any)
                return -EINVAL;
        list_each (object, &own.objects) {
                if (object->family != family || object->id != (int)call->arguments[0])
                        continue;
                if (command != IPC_RMID)
                        return VERDICT_CONTINUE;
                verdict removed = verdict_of(remove_object(object));
                *object = own.objects.items[--own.objects.count];
                return removed;
        }
        return -EINVAL;
}

static verdict on_call(struct call *call)
{
        const struct family *family = call->rule->data;

        pthread_mutex_lock(&own.lock);
        verdict decided = call->number == family->get ? get_object(call, family) : use_object(call, family);
        pthread_mutex_unlock(&own.lock);
        return decided;
}

void remove_ipc_objects(void)
{
        remove_queues();
        pthread_mutex_lock(&own.lock);
        while (own.objects.count)
                remove_object(&own.objects.items[--own.objects.count]);
        pthread_mutex_unlock(&own.lock);
}

static const struct call_rule rules[] = {
        { SYS_shmget, .handler = on_call, .data = &memory },
        { SYS_shmat, .handler = on_call, .data = &memory },
        { SYS_shmctl, .handler = on_call, .data = &memory },
        { SYS_semget, .handler = on_call, .data = &semaphores },
        { SYS_semop, .handler = on_call, .data = &semaphores },
        { SYS_semtimedop, .handler = on_call, .data = &semaphores },
        { SYS_semctl, .handler = on_call, .data = &semaphores },
        { SYS_msgget, .handler = on_call, .data = &queues },
        { SYS_msgsnd, .handler = on_call, .data = &queues },
        { SYS_msgrcv, .handler = on_call, .data = &queues },
        { SYS_msgctl, .handler = on_call, .data = &queues },
        { SYS_mq_open, .handler = on_opening_queue },
        { SYS_mq_unlink, .handler = on_unlinking_queue },
};

const struct rule_set enclosed_ipc = { .rules = rules,
                                       .count = COUNT(rules),
                                       .needed_for = "--backend landlock" };
