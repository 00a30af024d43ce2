#include "base/errand.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/scoped.h"

enum {
        /* Ample, and too small for the kernel to back it with a huge page. */
        STACK_SIZE = 1536 * 1024,
};

struct helper_thread {
        pthread_t id;
        struct helper_thread *next;
};

static void queue_add(struct errand_queue *queue, struct errand *errand)
{
        errand->next = NULL;
        *(queue->count++ ? &queue->last->next : &queue->first) = errand;
        queue->last = errand;
}

static struct errand *queue_take(struct errand_queue *queue)
{
        struct errand *errand = queue->first;

        if (errand) {
                queue->first = errand->next;
                queue->count--;
        }
        return errand;
}

int errands_open(struct errands *errands, cloche_error *error)
{
        errands->fd = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
        return errands->fd < 0 ? fail_errno(error, "cannot make a descriptor to wait on") : 0;
}

void errands_wake(const struct errands *errands)
{
        int number = errno;

        eventfd_write(errands->fd, 1);
        errno = number;
}

/* NULL when there will be no more. */
static struct errand *await_errand(struct errands *errands)
{
        pthread_mutex_lock(&errands->lock);
        while (!errands->waiting.count && !errands->closing)
                pthread_cond_wait(&errands->sent, &errands->lock);
        struct errand *errand = queue_take(&errands->waiting);
        errands->idle--;
        pthread_mutex_unlock(&errands->lock);
        return errand;
}

static void *serve(void *context)
{
        struct errands *errands = context;

        for (struct errand *errand; (errand = await_errand(errands));) {
                errand->result = errand->run(errand->context, &errand->failure);
                pthread_mutex_lock(&errands->lock);
                queue_add(&errands->back, errand);
                errands->idle++;
                pthread_mutex_unlock(&errands->lock);
                errands_wake(errands);
        }
        return NULL;
}

/* Returns 0 or an errno. */
static int add_thread(struct errands *errands)
{
        scoped_free struct helper_thread *thread = malloc(sizeof *thread);
        pthread_attr_t attributes;
        sigset_t all;

        sigfillset(&all);
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        int number = thread ? pthread_attr_setsigmask_np(&attributes, &all) : ENOMEM;
        if (!number)
                number = pthread_create(&thread->id, &attributes, serve, errands);
        pthread_attr_destroy(&attributes);
        if (number)
                return number;
        thread->next = errands->threads;
        errands->threads = take(thread);
        errands->idle++;
        return 0;
}

int errands_send(struct errands *errands, struct errand *errand, cloche_error *error)
{
        pthread_mutex_lock(&errands->lock);
        int number = errands->idle > errands->waiting.count ? 0 : add_thread(errands);
        /* If no thread can be started, the errand waits for one of the existing threads. */
        const bool sent = errands->threads;
        if (sent)
                queue_add(&errands->waiting, errand);
        pthread_mutex_unlock(&errands->lock);

        errno = number;
        if (!sent)
                return fail_errno(error, "cannot start a thread");
        errand->underway = true;
        errands->underway++;
        pthread_cond_signal(&errands->sent);
        return 0;
}

struct errand *errands_take(struct errands *errands)
{
        eventfd_t ignored;

        pthread_mutex_lock(&errands->lock);
        struct errand *errand = queue_take(&errands->back);
        if (!errand)
                eventfd_read(errands->fd, &ignored);
        pthread_mutex_unlock(&errands->lock);
        if (errand) {
                errand->underway = false;
                errands->underway--;
        }
        return errand;
}

int errand_finish(struct errand *errand, cloche_error *error)
{
        if (errand->result < 0)
                return fail_with(error, &errand->failure);
        return errand->finish ? errand->finish(errand->context, error) : 0;
}

void errands_join(struct errands *errands)
{
        pthread_mutex_lock(&errands->lock);
        errands->closing = true;
        pthread_mutex_unlock(&errands->lock);
        pthread_cond_broadcast(&errands->sent);
        while (errands->threads) {
                scoped_free struct helper_thread *thread = errands->threads;

                errands->threads = thread->next;
                pthread_join(thread->id, NULL);
        }
}
