/* The sandbox's seccomp rules. This runs at build time and prints them as BPF, so that no launch compiles
 * them. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/scoped.h"

/* Newer than libseccomp's table; the number is the same on every architecture. */
#define FCHMODAT2 452

/* What reaches past the namespaces, or is a large surface of the kernel that no worker needs. Calls that take
 * a capability, such as mount, fail without a rule, and each rule lengthens a launch. */
static const int refused[] = {
        SCMP_SYS(add_key),         SCMP_SYS(request_key), SCMP_SYS(keyctl), SCMP_SYS(bpf),
        SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd), SCMP_SYS(syslog), SCMP_SYS(open_by_handle_at),
};

/* A filter cannot look into the structures that these take. Runtimes answer ENOSYS with the older calls. */
static const int absent[] = {
        SCMP_SYS(clone3),         SCMP_SYS(openat2),           SCMP_SYS(io_uring_setup),
        SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
};

/* Where the mode is. A set-id file would hand its owner's rights to whoever runs it on the host. */
static const struct {
        int call;
        unsigned mode;
} with_mode[] = {
        { SCMP_SYS(chmod), 1 }, { SCMP_SYS(fchmod), 1 }, { SCMP_SYS(fchmodat), 2 }, { FCHMODAT2, 2 },
        { SCMP_SYS(creat), 1 }, { SCMP_SYS(mknod), 1 },  { SCMP_SYS(mknodat), 2 },
};

/* Here the mode follows the flags, and counts only if they create a file. */
static const struct {
        int call;
        unsigned flags;
} opening[] = { { SCMP_SYS(open), 1 }, { SCMP_SYS(openat), 2 } };

static struct scmp_arg_cmp has_bit(unsigned argument, unsigned long bit)
{
        return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bit, bit);
}

/* The kernel ignores the upper half of these arguments, so the rule must too. */
static struct scmp_arg_cmp is_int(unsigned argument, unsigned long value)
{
        return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value);
}

static int refuse_set_id(scmp_filter_ctx filter, unsigned long bit)
{
        int failed = 0;

        for (size_t i = 0; i < COUNT(with_mode); i++)
                failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), with_mode[i].call, 1,
                                           has_bit(with_mode[i].mode, bit));
        for (size_t i = 0; i < COUNT(opening); i++)
                for (int unnamed = 0; unnamed <= 1; unnamed++)
                        failed |= seccomp_rule_add(
                                filter, SCMP_ACT_ERRNO(EPERM), opening[i].call, 2,
                                has_bit(opening[i].flags, unnamed ? O_TMPFILE & ~O_DIRECTORY : O_CREAT),
                                has_bit(opening[i].flags + 1, bit));
        return failed;
}

static int add_rules(scmp_filter_ctx filter)
{
        const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
        int failed = refuse_set_id(filter, S_ISUID) | refuse_set_id(filter, S_ISGID);

        for (size_t i = 0; i < COUNT(refused); i++)
                failed |= seccomp_rule_add(filter, refuse, refused[i], 0);
        for (size_t i = 0; i < COUNT(absent); i++)
                failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);
        /* A new user namespace would give the worker capabilities again. */
        failed |= seccomp_rule_add(filter, refuse, SCMP_SYS(clone), 1, has_bit(0, CLONE_NEWUSER));
        failed |= seccomp_rule_add(filter, refuse, SCMP_SYS(unshare), 1, has_bit(0, CLONE_NEWUSER));
        failed |= seccomp_rule_add(filter, refuse, SCMP_SYS(ioctl), 1, is_int(1, TIOCSTI));
        failed |= seccomp_rule_add(filter, refuse, SCMP_SYS(ioctl), 1, is_int(1, TIOCLINUX));
        /* A network namespace does not keep these from the hypervisor. */
        return failed | seccomp_rule_add(filter, refuse, SCMP_SYS(socket), 1, is_int(0, AF_VSOCK));
}

int main(void)
{
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
        FILE *compiled = tmpfile();

        /* The numbers of another architecture's calls would slip past the rules. */
        if (!filter || !compiled ||
            seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) ||
            seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) || add_rules(filter) ||
            seccomp_export_bpf(filter, fileno(compiled))) {
                fputs("cannot compile the seccomp filter\n", stderr);
                return 1;
        }
        rewind(compiled);
        for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1;)
                printf("{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
        seccomp_release(filter);
        return fclose(compiled) != 0;
}
