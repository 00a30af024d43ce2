#include "broker/threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/scoped.h"

enum {
        RESERVE = 16,
        STACK_SIZE = 512 * 1024,
};

static struct spare {
        atomic_bool is_taken;
        sem_t has_work;
        void *(*run)(void *);
        void *argument;
} spares[RESERVE];

static unsigned reserved;

static int start_detached(void *(*run)(void *), void *argument)
{
        scoped(pthread_attr_destroy) pthread_attr_t attributes;
        pthread_t thread;

        pthread_attr_init(&attributes);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        errno = pthread_create(&thread, &attributes, run, argument);
        return errno ? -1 : 0;
}

static _Noreturn void *work_for_ever(void *argument)
{
        struct spare *spare = argument;

        for (;;) {
                TEMP_FAILURE_RETRY(sem_wait(&spare->has_work));
                spare->run(spare->argument);
                spare->is_taken = false;
        }
}

int reserve_broker_threads(void)
{
        for (; reserved < RESERVE; reserved++) {
                TRY(sem_init(&spares[reserved].has_work, false, 0));
                TRY(start_detached(work_for_ever, &spares[reserved]));
        }
        return 0;
}

unsigned reserved_broker_threads(void)
{
        return reserved;
}

int start_broker_thread(void *(*run)(void *), void *argument)
{
        for (struct spare *spare = spares; spare < spares + reserved; spare++) {
                if (atomic_exchange(&spare->is_taken, true))
                        continue;
                spare->run = run;
                spare->argument = argument;
                return sem_post(&spare->has_work);
        }
        return start_detached(run, argument);
}
