#include "broker/landlock/enclosure.h"

#include <linux/capability.h>
#include <signal.h>

#include "base/file.h"
#include "broker/landlock/places.h"

int enclosure_open(struct enclosure *enclosure, struct arena *arena, cloche_error *error)
{
        if ((enclosure->descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot use /proc");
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
