#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>

#include "base/scoped.h"

enum {
        MOST_HELPERS = 3,
};

/* On the other processors, since the kernel would often queue a new thread behind this one. */
static size_t start_helpers(void *(*work)(void *), void *context, pthread_t *helpers, size_t wanted, int here)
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
        while (count < wanted && pthread_create(&helpers[count], &attributes, work, context) == 0)
                count++;
        return count;
}

void run_in_parallel(void *(*work)(void *context), void *context, size_t most_helpers)
{
        pthread_t helpers[MOST_HELPERS];
        int here = most_helpers ? sched_getcpu() : -1;
        size_t count = start_helpers(work, context, helpers, MIN(most_helpers, MOST_HELPERS), here);

        work(context);
        for (size_t i = 0; i < count; i++) {
                cpu_set_t idle = { 0 };

                /* A helper may still be waiting for a busy processor, and this one has nothing more to do. */
                CPU_SET(here, &idle);
                if (pthread_tryjoin_np(helpers[i], NULL) != 0) {
                        pthread_setaffinity_np(helpers[i], sizeof idle, &idle);
                        pthread_join(helpers[i], NULL);
                }
        }
}
