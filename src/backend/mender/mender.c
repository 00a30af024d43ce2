#include "backend/mender/mender.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/param.h>

#include "backend/mender/watch.h"
#include "base/process.h"
#include "base/rlimits.h"

enum {
        /* The shortest launches are over by then, and so have no watch to take down. */
        DELAY_MICROSECONDS = 2000,
};

/* A process has at most one mender, which lasts until the process ends. */
static struct {
        struct watch watch;
        int channel, former_view;
        sem_t begun;
} mender;

static int open_own_mount_namespace(void)
{
        return open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
}

static bool is_needed(int fd, int supervisor)
{
        for (const struct name *root = mender.watch.roots; root; root = root->next)
                if (fd == root->directory)
                        return true;
        return fd == mender.channel || fd == mender.watch.lookout || fd == supervisor ||
               fd == mender.watch.workshop.root || fd == mender.watch.workshop.view;
}

/* Gives the mender a descriptor table of its own, without the worker's streams. Its many directories then
 * take no room in the supervisor's. */
static int keep_own_descriptors(int supervisor, cloche_error *error)
{
        const struct workshop *workshop = &mender.watch.workshop;
        int last = MAX(MAX(mender.channel, supervisor), MAX(workshop->root, workshop->view));

        last = MAX(last, mender.watch.lookout);
        for (const struct name *root = mender.watch.roots; root; root = root->next)
                last = MAX(last, root->directory);
        if (close_range((unsigned)last + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
                return fail_errno(error, "cannot watch the masks");
        for (int fd = STDERR_FILENO + 1; fd < last; fd++)
                if (!is_needed(fd, supervisor))
                        close(fd);
        return 0;
}

static int watch_until_end(int supervisor, cloche_error *error)
{
        struct workshop *workshop = &mender.watch.workshop;

        TRY(keep_own_descriptors(supervisor, error));
        if ((workshop->self = open("/proc/thread-self", O_PATH | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot watch the masks");
        if (supervisor >= 0 && enter_namespace(workshop->view, CLONE_NEWNS) < 0)
                return fail_errno(error, "cannot watch the masks");
        return watch_run(&mender.watch, supervisor, error);
}

/* `supervisor` is -1 in a thread, whose exit is the supervisor's. */
static _Noreturn void mend(int supervisor)
{
        cloche_error error;

        if (watch_until_end(supervisor, &error) == 0)
                _exit(0);
        error_classify(&error, CLOCHE_ERROR_SYSTEM);
        error_prefix(&error, "the sandbox was ended");
        channel_send(mender.channel, MESSAGE_FAILED, &error, sizeof error, CHANNEL_NO_WAIT);
        process_signal(supervisor, SIGKILL);
        _exit(CLOCHE_STATUS_FAILED);
}

static void *run_thread(void *unused)
{
        close_fd(&mender.former_view);
        usleep(DELAY_MICROSECONDS);
        while (sem_wait(&mender.begun) < 0)
                continue;
        mend(-1);
        return unused;
}

/* Each directory takes a descriptor. */
static int collect(const struct order *order, cloche_error *error)
{
        mender.watch.roots =
                names_collect(&mender.watch.arena, &order->mounts, order->supervisor.broker.has_lookout);
        if (mender.watch.roots)
                raise_descriptor_limit();
        return arena_check(&mender.watch.arena, 0, error);
}

/* Copies root's view into the sandbox's user namespace, so that nothing in the sandbox has to keep root's
 * rights. Taking the original apart is slow, and is left to the mender's thread. */
static int copy_view(void)
{
        TRY(mender.former_view = open_own_mount_namespace());
        return unshare(CLONE_NEWNS);
}

int mender_prepare(const struct order *order, cloche_error *error)
{
        pthread_t thread;

        TRY(collect(order, error));
        if (!mender.watch.roots)
                return 0;
        mender.former_view = -1;
        sem_init(&mender.begun, 0, 0);
        if ((order->account.route == ROUTE_PRIVILEGED && copy_view() < 0) ||
            (errno = pthread_create(&thread, NULL, run_thread, NULL)))
                return fail_in_namespaces(error, "cannot watch the masks");
        return 0;
}

static int open_watch(int root, int view, const struct supervisor_order *order, cloche_error *error)
{
        if (root < 0 || view < 0)
                return fail_errno(error, "cannot watch the masks");
        mender.channel = order->channel;
        mender.watch.lookout = order->broker.has_lookout ? order->broker.lookout : -1;
        mender.watch.workshop = workshop_for(root, view);
        return watch_open(&mender.watch, error);
}

int mender_begin(struct supervisor_order *order, cloche_error *error)
{
        if (!mender.watch.roots)
                return 0;
        TRY(open_watch(open("/", O_PATH | O_CLOEXEC), open_own_mount_namespace(), order, error));
        order->has_second_thread = true;
        return sem_post(&mender.begun);
}

int mender_fork(struct order *order, int root, int view, int supervisor, cloche_error *error)
{
        TRY(collect(order, error));
        if (!mender.watch.roots)
                return 0;
        if (supervisor < 0)
                return fail(error, "cannot watch the masks: the supervisor gave no pidfd");
        TRY(open_watch(root, view, &order->supervisor, error));

        pid_t pid = fork();
        if (pid == 0) {
                supervisor_order_forget(&order->supervisor);
                mend(supervisor);
        }
        for (struct name *name = mender.watch.roots; name; name = name->next)
                close_fd(&name->directory);
        return pid < 0 ? fail_errno(error, "cannot watch the masks") : 0;
}
