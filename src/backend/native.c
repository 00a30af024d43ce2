#include "backend/native.h"

#include <fcntl.h>
#include <malloc.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "backend/mender/mender.h"
#include "backend/mounts.h"
#include "backend/template.h"
#include "base/file.h"
#include "base/process.h"
#include "supervisor/confine.h"
#include "supervisor/furnish.h"
#include "supervisor/start.h"
#include "supervisor/supervisor.h"

unsigned long native_namespaces(const struct account *account)
{
        /* The network namespace is the slowest to make, and the one for IPC the next. They are made later,
         * while the mounts are. */
        return CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWCGROUP |
               (account->route == ROUTE_PRIVILEGED ? 0 : CLONE_NEWUSER);
}

struct view_building {
        const struct order *order;
        int user_namespace;
        sem_t entered; /* posted when `has_entered` is known */
        bool has_entered;
        int result;
        cloche_error error;
};

static int build_view(struct view_building *building, cloche_error *error)
{
        const struct account *account = &building->order->account;

        if (account->route != ROUTE_PRIVILEGED)
                TRY(account_map_self(account, error));
        if (sethostname(SANDBOX_HOST_NAME, strlen(SANDBOX_HOST_NAME)) < 0)
                return fail_in_namespaces(error, "cannot name the sandbox");
        return enter_view(building->order, &building->user_namespace, error);
}

static void *run_view_builder(void *argument)
{
        struct view_building *building = argument;

        building->has_entered = build_view(building, &building->error) == 0;
        sem_post(&building->entered);
        building->result = building->has_entered ? leave_old_root(&building->error) : -1;
        return NULL;
}

/* Starts the thread on another processor. The kernel would often queue it behind this one, since the caller's
 * processor is still busy too. */
static int start_beside(pthread_t *thread, struct view_building *building)
{
        scoped(pthread_attr_destroy) pthread_attr_t attributes;
        cpu_set_t others = { 0 };
        int here = sched_getcpu();

        pthread_attr_init(&attributes);
        if (here >= 0 && sched_getaffinity(0, sizeof others, &others) == 0 && CPU_COUNT(&others) > 1) {
                CPU_CLR(here, &others);
                pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
        }
        /* A malloc arena of the thread's own would cost more to set up than it saves. */
        mallopt(M_ARENA_MAX, 1);
        return pthread_create(thread, &attributes, run_view_builder, building);
}

int leave_network(struct supervisor_order *order, cloche_error *error)
{
        struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

        if (unshare(CLONE_NEWNET) < 0)
                return fail_in_namespaces(error, "cannot create the sandbox's network namespace");
        scoped_fd int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0)
                return fail_in_namespaces(error, "cannot bring up the sandbox's loopback");
        /* This must happen while the process still has the capabilities for addresses and for ports below
         * 1024. */
        order->listens = true;
        return network_listen(order->relay, &order->network, error);
}

bool native_is_restricted(const struct account *account)
{
        char setting[8];
        int probe = -1;

        if (account->route == ROUTE_PRIVILEGED ||
            read_setting(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", setting,
                         sizeof setting) < 0 ||
            *setting == '0')
                return false;
        /* An AppArmor profile for Cloche may allow it anyway, so it is tried. */
        if (process_clone(CLONE_NEWUSER | CLONE_NEWNS, &probe) == 0)
                _exit(mount(NULL, "/", NULL, MS_PRIVATE, NULL) < 0);
        bool restricted = process_reap(&probe) != 0;
        errno = EPERM;
        return restricted;
}

static int leave_ipc(cloche_error *error)
{
        return unshare(CLONE_NEWIPC) < 0 ? fail_in_namespaces(error, "cannot create the sandbox's namespaces")
                                         : 0;
}

/* Uses the time in which the host's mounts are taken off. */
static int furnish_early(struct order *order, struct view_building *view, cloche_error *error)
{
        while (sem_wait(&view->entered) < 0)
                continue;
        return view->has_entered ? furnish_directories(&order->supervisor, error) : 0;
}

/* The mounts take as long as all the rest, so a second thread makes them. It shares the root and the mount
 * namespace with this one, but not the network, IPC, the capabilities or the filter. */
static int build_sandbox(struct order *order, int *user_namespace, cloche_error *error)
{
        const struct account *account = &order->account;
        struct view_building view = { order, .user_namespace = -1 };
        bool confines_now = account->route != ROUTE_PRIVILEGED && !order->is_template;
        pthread_t thread;

        sem_init(&view.entered, 0, 0);
        if ((errno = start_beside(&thread, &view)))
                return fail_in_namespaces(error, "cannot start building the sandbox");
        int result = order->supervisor.host_network ? 0 : leave_network(&order->supervisor, error);
        if (result == 0)
                result = leave_ipc(error);
        if (result == 0)
                result = prepare_inheritance(error);
        /* This takes one call for each capability, and under the filter they take twice as long. */
        if (result == 0 && confines_now && empty_bounding_set() < 0)
                result = fail_errno(error, "cannot give up privileges");
        if (result == 0)
                result = install_filter(&order->supervisor.broker, error);
        if (result == 0 && confines_now)
                result = native_confine(order, -1, error);
        if (result == 0 && confines_now && !order->supervisor.state)
                result = furnish_early(order, &view, error);
        pthread_join(thread, NULL);

        *user_namespace = view.user_namespace;
        return view.result < 0 ? fail_with(error, &view.error) : result;
}

int native_confine(const struct order *order, int user_namespace, cloche_error *error)
{
        scoped_fd int namespace = user_namespace;

        if (order->account.route == ROUTE_PRIVILEGED)
                TRY(account_enter(&order->account, namespace, error));
        TRY(mender_prepare(order, error));
        return give_up_privileges(order->supervisor.host_network, error);
}

void native_supervise(struct order *order)
{
        int user_namespace = -1;
        cloche_error error;

        order->supervisor.owns_user = !order->account.is_host_root;
        if (build_sandbox(order, &user_namespace, &error) < 0)
                report_failure(order->supervisor.channel, &error);
        if (order->is_template)
                template_serve(order, user_namespace);
        if (order->account.route == ROUTE_PRIVILEGED && native_confine(order, user_namespace, &error) < 0)
                report_failure(order->supervisor.channel, &error);
        if (mender_begin(&order->supervisor, &error) < 0)
                report_failure(order->supervisor.channel, &error);
        supervise_view(order);
}

int native_start(struct order *order, int *pidfd, cloche_error *error)
{
        pid_t pid = process_clone(native_namespaces(&order->account), pidfd);

        if (pid != 0)
                return pid < 0 ? fail_in_namespaces(error, "cannot create the sandbox's namespaces") : 0;
        if (leave_keeper(order, error) < 0)
                report_failure(order->supervisor.channel, error);
        native_supervise(order);
}
