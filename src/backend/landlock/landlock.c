#include "backend/landlock/landlock.h"

#include <linux/capability.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "backend/landlock/domains.h"
#include "backend/landlock/places.h"
#include "base/file.h"
#include "base/process.h"
#include "broker/landlock/late.h"
#include "supervisor/confine.h"
#include "supervisor/start.h"
#include "supervisor/supervisor.h"

/* Tests lower it, to try what an older kernel gets. */
static int usable_version(void)
{
        const char *highest = secure_getenv("CLOCHE_LANDLOCK_VERSION");
        int version = landlock_version();
        uint64_t cap;

        return highest && parse_count(highest, &cap) && cap < (uint64_t)version ? (int)cap : version;
}

int landlock_check_host(cloche_error *error)
{
        int version = usable_version();
        char scope[8];

        if (!version)
                return fail_as(
                        error, CLOCHE_ERROR_UNSUPPORTED,
                        "--backend landlock needs Landlock, which this kernel lacks or a filter around "
                        "Cloche refuses; use Linux 5.19 or later with landlock in its lsm= list");
        if (version < LANDLOCK_WITH_REFER)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                               "--backend landlock needs version 2 of Landlock; use Linux 5.19 or later");
        /* With these arguments the call fails in any case, and opens nothing. */
        if (syscall(SYS_openat2, AT_FDCWD, NULL, NULL, 0) < 0 && errno == ENOSYS)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                               "--backend landlock needs openat2, which a filter around Cloche refuses, as "
                               "Cloche's own does; launch from outside that sandbox");
        if (read_setting(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) == 0 &&
            *scope > '1')
                return fail_as(
                        error, CLOCHE_ERROR_UNSUPPORTED,
                        "--backend landlock must read the worker's memory, which this host forbids; set "
                        "kernel.yama.ptrace_scope to 1");
        return 0;
}

int landlock_check(const cloche_spec *spec, const struct plan *plan, cloche_error *error)
{
        const char *option = spec->image                                     ? "--image"
                             : plan->access.layers.count || plan->stage.name ? "--stage"
                             : plan->as_root                                 ? "--as-root"
                             : spec->tmpfs.count                             ? "--tmpfs"
                             : spec->limits[LIMIT_TMP_SIZE]                  ? "--tmp-size"
                                                                             : NULL;

        TRY(landlock_check_host(error));
        return option ? fail_for_mount(option, error) : check_places(plan, error);
}

void landlock_complete(const struct plan *plan, struct order *order)
{
        struct supervisor_order *supervisor = &order->supervisor;
        struct landlock_order *own = &order->landlock;

        *own = (struct landlock_order){ plan->access.rules, usable_version(),
                                        .guards_root = order->account.uid == 0 && !plan->user.given };
        bool commands_signal_each_other = supervisor->lasting || supervisor->killer;

        /* The other sets are for a view, and their handlers would act on any file. */
        supervisor->broker.sets &= RULES_EXPLAIN | RULES_PERF | RULES_MEMORY;
        supervisor->broker.sets |= RULES_LANDLOCK;
        if (!supervisor->host_network)
                supervisor->broker.sets |= RULES_LOOPBACK;
        if (plan->watchlist.writable_repositories.count || plan->watchlist.has_filled_in_file)
                supervisor->broker.sets |= RULES_SIZES;
        if (own->version < LANDLOCK_WITH_SCOPES || commands_signal_each_other)
                supervisor->broker.sets |= RULES_SIGNALS;
        supervisor->sandboxed = false;
        order->mounts = (mount_list){ 0 };
}

static bool has_others_grants(const rule_list *places)
{
        struct stat status;

        list_each (rule, places)
                if (rule->granted && stat(rule->target, &status) == 0 && status.st_uid != 0)
                        return true;
        return false;
}

/* No mount can make root the owner of another user's grant, such as a CI job's checkout. So the broker keeps
 * root's right to use any file, which it spends only on the grants. A worker drops that too. */
static int limit_privileges(const struct enclosure *enclosure, cloche_error *error)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct held[2] = { 0 }, kept[2] = { 0 };

        if (enclosure->guards_root && has_others_grants(&enclosure->places) &&
            syscall(SYS_capget, &header, held) == 0)
                kept[0].effective = kept[0].permitted =
                        held[0].permitted & (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER));
        /* This fails without a capability, and no_new_privs is enough then. */
        empty_bounding_set();
        if (syscall(SYS_capset, &header, kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
                return fail_errno(error, "cannot give up privileges");
        return 0;
}

/* The supervisor looks there for a file that has reached its limit. */
static void list_writable_grants(struct supervisor_order *supervisor, const rule_list *places,
                                 struct arena *arena)
{
        list_each (rule, places)
                if (rule->granted && rule->writable)
                        list_add(arena, &supervisor->view, mount_of(rule, false));
}

static int enclose(struct order *order, struct enclosure *enclosure, struct arena *arena, cloche_error *error)
{
        struct supervisor_order *supervisor = &order->supervisor;

        enclosure->guards_root = order->landlock.guards_root;
        enclosure->host_network = supervisor->host_network;
        TRY(settle_places(&order->landlock.rules, supervisor, enclosure, arena, error));
        list_writable_grants(supervisor, &enclosure->places, arena);
        supervisor->listens = true;
        TRY(hatch_open(supervisor->relay, &supervisor->network, &enclosure->hatch, error));
        TRY(enclosure_open(enclosure, arena, error));
        supervisor->broker.enclosure = enclosure;
        TRY(limit_privileges(enclosure, error));
        return enter_domains(enclosure, order->landlock.version, error);
}

/* If a cover is lost, the supervisor finds its channel closed and ends the sandbox. */
static void *hear_lookout(void *context)
{
        const struct supervisor_order *order = context;
        cloche_error error;

        while (late_places_hear(order->broker.lookout, &error) == 0)
                continue;
        if (error.number != EPIPE) {
                channel_send(order->channel, MESSAGE_FAILED, &error, sizeof error, CHANNEL_NO_WAIT);
                shutdown(order->channel, SHUT_RD);
        }
        return NULL;
}

static int start_hearing(struct supervisor_order *order, cloche_error *error)
{
        pthread_t thread;

        if (!order->broker.has_lookout)
                return 0;
        order->has_second_thread = true;
        errno = pthread_create(&thread, NULL, hear_lookout, order);
        return errno ? fail_errno(error, "cannot watch the masks") : 0;
}

int landlock_start(struct order *order, int *pidfd, cloche_error *error)
{
        struct enclosure enclosure = { 0 };
        struct arena arena = { 0 };
        pid_t pid = process_clone(0, pidfd);

        if (pid != 0)
                return pid < 0 ? fail_errno(error, "cannot start the supervisor") : 0;
        if (leave_keeper(order, error) < 0 || account_assume(&order->account, error) < 0 ||
            prepare_inheritance(error) < 0 || enclose(order, &enclosure, &arena, error) < 0)
                report_failure(order->supervisor.channel, error);
        /* A heap for each of the broker's threads would cost more than it holds. */
        mallopt(M_ARENA_MAX, 1);
        if (start_hearing(&order->supervisor, error) < 0)
                report_failure(order->supervisor.channel, error);
        supervise(&order->supervisor);
        remove_ipc_objects();
        supervisor_exit(&order->supervisor);
}
