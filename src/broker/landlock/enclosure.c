#include "broker/landlock/enclosure.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>

#include "base/file.h"
#include "broker/landlock/places.h"

/* The sign is a flag of the scheduler's, since anybody can read that even under `hidepid`, and no child
 * inherits it. */
static int declare_acting_for_workers(void)
{
        struct sched_param priority;

        TRY(sched_getparam(0, &priority));
        return sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &priority);
}

bool acts_for_workers(pid_t process)
{
        int policy = sched_getscheduler(process);

        return policy < 0 || (policy & SCHED_RESET_ON_FORK);
}

int enclosure_open(struct enclosure *enclosure, struct arena *arena, cloche_error *error)
{
        if ((enclosure->descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot use /proc");
        if (declare_acting_for_workers() < 0)
                return fail_errno(error, "cannot mark the supervisor with sched_setscheduler");
        index_narrowings(enclosure, arena);
        return arena_check(arena, random_name(enclosure->token, sizeof enclosure->token, error), error);
}

int enclosure_enter(const struct enclosure *enclosure)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct none[2] = { 0 };

        /* Under no_new_privs, not even root gets them back by running a program. */
        TRY(syscall(SYS_capset, &header, none));
        return (int)syscall(SYS_landlock_restrict_self, enclosure->worker_domain, 0);
}

/* The supervisor is in a Landlock domain of its own, from which the kernel lets it inspect only the domains
 * below. Its copies are in that domain too, but are not dumpable. */
bool is_enclosed(pid_t id)
{
        void *list;
        size_t size;

        return id > 0 && syscall(SYS_get_robust_list, id, &list, &size) == 0 && tgkill(getpid(), id, 0) < 0;
}

pid_t next_enclosed(DIR *processes)
{
        for (struct dirent *entry; processes && (entry = readdir(processes));) {
                pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

                if (is_enclosed(id))
                        return id;
        }
        return 0;
}

bool is_callers_process(const struct call *call, pid_t id)
{
        return id == call->thread || (id > 0 && tgkill(id, call->thread, 0) == 0);
}
