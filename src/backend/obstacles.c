#include "backend/obstacles.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "base/file.h"

static const struct {
        const char *name, *value;
        int number; /* the errno that it leads to */
        const char *advice;
} switches[] = {
        { "/proc/sys/user/max_user_namespaces", "0\n", ENOSPC,
          "user namespaces are turned off; allow them with `sysctl user.max_user_namespaces=16384`" },
        { "/proc/sys/kernel/unprivileged_userns_clone", "0\n", EPERM,
          "user namespaces are turned off; allow them with `sysctl kernel.unprivileged_userns_clone=1`" },
        { "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", EPERM,
          "AppArmor restricts user namespaces; install Cloche's package, or load the profile "
          "share/cloche/apparmor-profile as docs/install.md shows" },
};

static bool is_thrown(size_t index)
{
        char value[24];

        return read_setting(AT_FDCWD, switches[index].name, value, sizeof value) == 0 &&
               same(value, switches[index].value);
}

bool namespaces_are_switched_off(void)
{
        for (size_t i = 0; i < COUNT(switches); i++)
                if (is_thrown(i))
                        return true;
        return false;
}

static const char *namespace_advice(int number)
{
        for (size_t i = 0; i < COUNT(switches); i++)
                if (number == switches[i].number && is_thrown(i))
                        return switches[i].advice;
        if (number == ENOSPC)
                return "a limit on namespaces is reached; raise the user.max_*_namespaces settings with "
                       "sysctl";
        if (number == EINVAL)
                return "the kernel was built without a kind of namespace; use one that has them all";
        if (number != EPERM)
                return "`cloche doctor` checks what this host allows";
        if (prctl(PR_GET_SECCOMP) > 0)
                return "a seccomp filter around Cloche, such as a container's or a sandbox's, forbids it; "
                       "start the container with --security-opt seccomp=unconfined, or launch from outside";
        return "a security module or a chroot forbids it; allow user namespaces and mounts for cloche, or "
               "launch from outside";
}

int fail_for_namespaces(cloche_error *error)
{
        if (!error)
                return -1;
        /* A shortage may pass, and says nothing of what the host allows. */
        if (!is_shortage(error->number))
                error_classify(error, CLOCHE_ERROR_UNSUPPORTED);
        /* A security module may answer EACCES in place of EPERM. */
        return fail_advising(error, "%s", namespace_advice(error->number == EACCES ? EPERM : error->number));
}

int fail_for_proc(cloche_error *error)
{
        if (!error || error->number != EPERM)
                return fail_for_namespaces(error);
        error_classify(error, CLOCHE_ERROR_UNSUPPORTED);
        return fail_advising(
                error, "the kernel refuses one while parts of /proc are covered, as in a container; start it "
                       "with --security-opt systempaths=unconfined (Docker) or unmask=ALL (Podman)");
}
