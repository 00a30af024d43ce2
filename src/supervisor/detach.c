/* How a keeper or a supervisor lets go of its caller, and of its sandbox. */
#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

int detach_from_caller(cloche_error *error)
{
        sigset_t all;

        sigfillset(&all);
        /* A process that process_spawn started leads a session already. */
        if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
            (setsid() < 0 && getsid(0) != getpid()) || prctl(PR_SET_DUMPABLE, 0) < 0 ||
            prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
                return fail_errno(error, "cannot detach the supervisor");
        umask(0);
        return 0;
}

static int compare_descriptors(const void *a, const void *b)
{
        return *(const int *)a - *(const int *)b;
}

int keep_descriptors(wire_description describe, void *object, cloche_error *error)
{
        scoped(wire_release) struct wire wire = { 0 };
        struct descriptors *kept = &wire.descriptors;
        int null = open("/dev/null", O_RDWR), next = STDERR_FILENO + 1;

        for (int fd = 0; fd < next; fd++)
                if (null < 0 || dup2(null, fd) < 0)
                        return fail_errno(error, "cannot let go of descriptor %d", fd);
        describe(&wire, object);
        qsort(kept->items, kept->count, sizeof(int), compare_descriptors);
        for (size_t i = 0; i <= kept->count; i++) {
                int end = i < kept->count ? kept->items[i] : INT32_MAX;

                if (next < end && close_range((unsigned)next, (unsigned)end - 1, 0) < 0)
                        return fail_errno(error, "cannot close inherited descriptors");
                next = i < kept->count ? end + 1 : end;
        }
        return 0;
}

/* The last process to leave a mount namespace takes it apart, and the caller would wait for that, the longer
 * the more the worker left in memory. */
void supervisor_exit(const struct supervisor_order *order)
{
        int view = order->sandboxed ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC) : -1;

        channel_discard(&view);
        _exit(0);
}
