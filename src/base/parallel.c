#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/scoped.h"

enum {
        MOST_HELPERS = 3,
};

struct helper {
        void *(*work)(void *context);
        void *context;
        pthread_t thread;
        pthread_mutex_t lock; /* for `has_begun` */
        bool has_begun;
};

static void *help(void *argument)
{
        struct helper *helper = argument;

        pthread_mutex_lock(&helper->lock);
        helper->has_begun = true;
        pthread_mutex_unlock(&helper->lock);
        return helper->work(helper->context);
}

/* On the other processors, since the kernel would often queue a new thread behind this one. */
static size_t start_helpers(struct helper *helpers, size_t wanted, int here)
{
        scoped(pthread_attr_destroy) pthread_attr_t attributes;
        cpu_set_t others;
        sigset_t all;
        size_t count = 0;

        pthread_attr_init(&attributes);
        if (here < 0 || sched_getaffinity(0, sizeof others, &others) < 0)
                return 0;
        CPU_CLR(here, &others);
        sigfillset(&all);
        if (pthread_attr_setaffinity_np(&attributes, sizeof others, &others) != 0 ||
            pthread_attr_setsigmask_np(&attributes, &all) != 0)
                return 0;
        wanted = MIN(wanted, (size_t)CPU_COUNT(&others));
        while (count < wanted &&
               pthread_create(&helpers[count].thread, &attributes, help, &helpers[count]) == 0)
                count++;
        return count;
}

/* Moves a helper that has not begun to this processor, which is idle now, and joins it. The lock keeps the
 * helper alive meanwhile: given a thread that has ended, libc would move the calling thread instead. */
static void finish(struct helper *helper, int here)
{
        cpu_set_t idle = { 0 };

        CPU_SET(here, &idle);
        pthread_mutex_lock(&helper->lock);
        if (!helper->has_begun)
                pthread_setaffinity_np(helper->thread, sizeof idle, &idle);
        pthread_mutex_unlock(&helper->lock);
        pthread_join(helper->thread, NULL);
}

void run_in_parallel(void *(*work)(void *context), void *context, size_t most_helpers)
{
        struct helper helpers[MOST_HELPERS];
        int here = most_helpers ? sched_getcpu() : -1;

        for (size_t i = 0; i < MOST_HELPERS; i++)
                helpers[i] = (struct helper){ work, context, .lock = PTHREAD_MUTEX_INITIALIZER };
        size_t count = start_helpers(helpers, MIN(most_helpers, MOST_HELPERS), here);

        work(context);
        for (size_t i = 0; i < count; i++)
                finish(&helpers[i], here);
}
