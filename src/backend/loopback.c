#include "backend/loopback.h"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scoped.h"

/* Moves the calling process into a new namespace, and returns a descriptor for that. */
static int create_namespace(void)
{
        struct ifreq interface = { .ifr_name = "lo", .ifr_flags = IFF_UP };

        TRY(unshare(CLONE_NEWNET));
        scoped_fd int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        return handle < 0 || ioctl(handle, SIOCSIFFLAGS, &interface) < 0 ? -1 : ioctl(handle, SIOCGSKNS);
}

static int build(void *loopback)
{
        ((struct loopback *)loopback)->namespace = create_namespace();
        return 0;
}

void loopback_begin(struct loopback *loopback)
{
        loopback->namespace = -1;
        loopback->builder = clone(build, loopback->stack + sizeof loopback->stack,
                                  CLONE_VM | CLONE_FILES | SIGCHLD, loopback);
}

int loopback_enter(struct loopback *loopback, cloche_error *error)
{
        if (loopback->builder > 0 && waitpid(loopback->builder, NULL, 0) < 0)
                return fail_errno(error, "cannot wait for the network namespace");

        /* The builder shared errno with this process, so its failure is repeated here to learn the cause. */
        scoped_fd int namespace = loopback->namespace >= 0 ? loopback->namespace : create_namespace();
        if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
                return fail_errno(error, "cannot create the sandbox's network namespace");
        return 0;
}
