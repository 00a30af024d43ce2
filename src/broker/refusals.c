/* The calls that no worker may make. Those that take a capability, such as mount, fail without a rule. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "broker/rule.h"

#define SET_ID (S_ISUID | S_ISGID)
#define CREATES (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))

static const struct call_rule rules[] = {
        /* What reaches past the namespaces, or is a large surface of the kernel that no worker needs. */
        { SYS_add_key, .error = EPERM },
        { SYS_request_key, .error = EPERM },
        { SYS_keyctl, .error = EPERM },
        { SYS_bpf, .error = EPERM },
        { SYS_perf_event_open, .error = EPERM },
        { SYS_userfaultfd, .error = EPERM },
        { SYS_syslog, .error = EPERM },
        { SYS_open_by_handle_at, .error = EPERM },
        { SYS_ioctl, { IS_INT(1, TIOCSTI) }, .error = EPERM },
        { SYS_ioctl, { IS_INT(1, TIOCLINUX) }, .error = EPERM },

        /* A network namespace does not keep these from the hypervisor. */
        { SYS_socket, { IS_INT(0, AF_VSOCK) }, .error = EPERM },

        /* A new user namespace would give the worker capabilities again. */
        { SYS_clone, { HAS_BITS(0, CLONE_NEWUSER) }, .error = EPERM },
        { SYS_unshare, { HAS_BITS(0, CLONE_NEWUSER) }, .error = EPERM },

        /* A filter cannot look into the structures that these take. Runtimes answer ENOSYS with the older
         * calls. */
        { SYS_clone3, .error = ENOSYS },
        { SYS_openat2, .error = ENOSYS },
        { SYS_io_uring_setup, .error = ENOSYS },
        { SYS_io_uring_enter, .error = ENOSYS },
        { SYS_io_uring_register, .error = ENOSYS },

        /* A set-id file would hand its owner's rights to whoever runs it on the host. */
        { SYS_chmod, { HAS_ANY_BIT(1, SET_ID) }, .error = EPERM },
        { SYS_fchmod, { HAS_ANY_BIT(1, SET_ID) }, .error = EPERM },
        { SYS_fchmodat, { HAS_ANY_BIT(2, SET_ID) }, .error = EPERM },
        { SYS_fchmodat2, { HAS_ANY_BIT(2, SET_ID) }, .error = EPERM },
        { SYS_creat, { HAS_ANY_BIT(1, SET_ID) }, .error = EPERM },
        { SYS_mknod, { HAS_ANY_BIT(1, SET_ID) }, .error = EPERM },
        { SYS_mknodat, { HAS_ANY_BIT(2, SET_ID) }, .error = EPERM },
        { SYS_open, { HAS_ANY_BIT(1, CREATES), HAS_ANY_BIT(2, SET_ID) }, .error = EPERM },
        { SYS_openat, { HAS_ANY_BIT(2, CREATES), HAS_ANY_BIT(3, SET_ID) }, .error = EPERM },
};

const struct rule_set refusals = { .rules = rules, .count = COUNT(rules) };

/* Linux refuses a second listener only while the broker's is open. After that, a worker could get the
 * broker's calls with a listener of its own, and let them all through. */
static const struct call_rule listening[] = {
        { SYS_seccomp,
          { IS_INT(0, SECCOMP_SET_MODE_FILTER), HAS_BITS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER) },
          .error = EBUSY },
};

const struct rule_set refused_listeners = { .rules = listening, .count = COUNT(listening) };
