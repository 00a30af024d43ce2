/* Watches the calls that the filter refuses, and those that fail without a capability. */
#include <sched.h>
#include <sys/socket.h>

#include "broker/sighting.h"

#define NAMESPACES (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

static verdict watch_call(struct call *call)
{
        /* After these errors a program takes another way, as on an older kernel. Some programs have no other
         * way for the two calls below. */
        bool seems_absent = call->rule->error == ENOSYS || call->rule->error == EOPNOTSUPP;

        if (!seems_absent || call->number == SYS_io_uring_setup || call->number == SYS_openat2)
                sighting_note_text(call, DEED_CALL, "%d", call->number);
        return VERDICT_PASS;
}

static const struct call_rule rules[] = {
        { SYS_mount, .handler = watch_call },
        { SYS_umount2, .handler = watch_call },
        { SYS_chroot, .handler = watch_call },
        { SYS_setns, .handler = watch_call },
        { SYS_sethostname, .handler = watch_call },
        { SYS_unshare, { HAS_ANY_BIT(0, NAMESPACES) }, .handler = watch_call },
        { SYS_clone, { HAS_ANY_BIT(0, NAMESPACES) }, .handler = watch_call },
        { SYS_socket, { IS_INT(0, AF_PACKET) }, .handler = watch_call },
        { SYS_socket,
          { IS_NOT_INT(0, AF_NETLINK), { .argument = 1, .mask = 0xf, .value = SOCK_RAW } },
          .handler = watch_call },
};

const struct rule_set watching_calls = {
        .rules = rules, .count = COUNT(rules), .needed_for = "explain", .hears_refusals = watch_call
};
