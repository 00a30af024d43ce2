/* Opens the doors for a supervisor that has no capability. */
#include <sched.h>
#include <sys/mman.h>

#include "base/process.h"
#include "network/setup.h"

static int enter_and_listen(int namespace, int handover, const struct network_setup *setup,
                            cloche_error *error)
{
        if (enter_namespace(namespace, CLONE_NEWNET) < 0)
                return fail_errno(error, "cannot enter the sandbox's network namespace");
        return network_listen(handover, setup, error);
}

/* This runs in a child, since a process cannot leave the namespaces again. */
int network_listen_in(int namespace, int handover, const struct network_setup *setup, cloche_error *error)
{
        cloche_error *failure =
                mmap(NULL, sizeof *failure, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        int child = -1;

        if (failure == MAP_FAILED)
                return fail_memory(error);
        error_set(failure, ECHILD, "cannot set up the sandbox's network");
        if (process_clone(0, &child) == 0)
                _exit(enter_and_listen(namespace, handover, setup, failure) < 0);

        int result = process_reap(&child) == 0 ? 0 : fail_with(error, failure);
        munmap(failure, sizeof *failure);
        return result;
}
