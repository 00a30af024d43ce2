#include "backend/native.h"

#include <fcntl.h>
#include <malloc.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "backend/mounts.h"
#include "base/file.h"
#include "base/process.h"
#include "network/network.h"
#include "plan/steps.h"
#include "supervisor/supervisor.h"

unsigned long native_namespaces(const struct identity *identity)
{
        /* The network's is the slowest, and is made later, beside the mounts. */
        return CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP |
               (identity->route == ROUTE_PRIVILEGED ? 0 : CLONE_NEWUSER);
}

struct view_task {
        const struct order *order;
        const struct identity *identity;
        int user_namespace;
        int result;
        cloche_error error;
};

static int build_view(struct view_task *task, cloche_error *error)
{
        const struct identity *identity = task->identity;

        TRY(identity->route == ROUTE_PRIVILEGED ? identity_give_streams(identity, error)
                                                : identity_map_self(identity, error));
        if (sethostname(SANDBOX_HOST_NAME, strlen(SANDBOX_HOST_NAME)) < 0)
                return fail_in_namespaces(error, "cannot name the sandbox");
        return enter_view(task->order, identity, &task->user_namespace, error);
}

static void *run_view_task(void *argument)
{
        struct view_task *task = argument;

        task->result = build_view(task, &task->error);
        return NULL;
}

/* On another processor: the caller is still busy on its own, so the kernel would often queue the thread
 * behind this one. */
static int start_beside(pthread_t *thread, struct view_task *task)
{
        scoped(pthread_attr_destroy) pthread_attr_t attributes;
        cpu_set_t others = { 0 };
        int here = sched_getcpu();

        pthread_attr_init(&attributes);
        if (here >= 0 && sched_getaffinity(0, sizeof others, &others) == 0 && CPU_COUNT(&others) > 1) {
                CPU_CLR(here, &others);
                pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
        }
        /* A heap of the thread's own would cost more than it holds. */
        mallopt(M_ARENA_MAX, 1);
        return pthread_create(thread, &attributes, run_view_task, task);
}

static int leave_network(struct job *job, cloche_error *error)
{
        struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

        if (unshare(CLONE_NEWNET) < 0)
                return fail_in_namespaces(error, "cannot create the sandbox's network namespace");
        scoped_fd int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0)
                return fail_in_namespaces(error, "cannot bring up the sandbox's loopback");
        /* Now, while a port below 1024 can still be bound. */
        if (job->ports.count)
                TRY(network_listen(FD_RELAY, job->ports.items, job->ports.count, error));
        job->ports.count = 0;
        return 0;
}

bool native_is_restricted(const struct identity *identity)
{
        char setting[8];
        int probe = -1;

        if (identity->route == ROUTE_PRIVILEGED ||
            read_setting(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", setting,
                         sizeof setting) < 0 ||
            *setting == '0')
                return false;
        /* Cloche may have a profile of its own that allows it. */
        if (process_clone(CLONE_NEWUSER | CLONE_NEWNS, &probe) == 0)
                _exit(mount(NULL, "/", NULL, MS_PRIVATE, NULL) < 0);
        bool restricted = process_reap(&probe) != 0;
        errno = EPERM;
        return restricted;
}

/* The mounts take as long as all the rest, so a second thread makes them. It shares the root and the mount
 * namespace with this one, but not the network, the capabilities or the filter. */
static int build_sandbox(struct order *order, const struct identity *identity, cloche_error *error)
{
        struct view_task view = { order, identity, .user_namespace = -1 };
        bool privileged = identity->route == ROUTE_PRIVILEGED;
        pthread_t thread;

        if ((errno = start_beside(&thread, &view)))
                return fail_in_namespaces(error, "cannot start building the sandbox");
        int result = order->job.host_network ? 0 : leave_network(&order->job, error);
        if (result == 0 && !privileged)
                result = confine(&order->job, error);
        pthread_join(thread, NULL);

        scoped_fd int user_namespace = view.user_namespace;
        if (view.result < 0)
                return fail_with(error, &view.error);
        if (result < 0 || !privileged)
                return result;
        TRY(identity_enter(identity, user_namespace, error));
        return confine(&order->job, error);
}

/* The host cannot look into an engine's image, so a bare name is still to be found there. */
static int find_in_image(struct order *order, struct arena *arena, cloche_error *error)
{
        const char **program = &order->job.command.items[order->program_word];

        if (strchr(*program, '/'))
                return 0;
        environ = (char **)order->job.environment.items;
        int result = find_program(arena, *program, NULL, program, error);
        environ = NULL;
        return arena_check(arena, result, error);
}

void native_supervise(struct order *order, const struct identity *identity)
{
        struct arena arena = { 0 };
        cloche_error error;

        order->job.owns_user = !identity->is_host_root;
        if (build_sandbox(order, identity, &error) < 0 || find_in_image(order, &arena, &error) < 0)
                report_failure(&error);
        supervise(&order->job);
}

static _Noreturn void become_supervisor(struct order *order, const struct identity *identity)
{
        cloche_error error;

        if (detach_from_caller(&error) < 0)
                report_failure(&error);
        /* The keeper's lock and the caller's terminal are not for the sandbox. */
        if (close_range(FD_COUNT, ~0U, 0) < 0) {
                error_set(&error, errno, "cannot close the keeper's descriptors");
                report_failure(&error);
        }
        native_supervise(order, identity);
}

int native_start(struct order *order, const struct identity *identity, int *pidfd, cloche_error *error)
{
        pid_t pid = process_clone(native_namespaces(identity), pidfd);

        if (pid == 0)
                become_supervisor(order, identity);
        return pid < 0 ? fail_in_namespaces(error, "cannot create the sandbox's namespaces") : 0;
}
