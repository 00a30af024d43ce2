/* Before Linux 7.4, a call that waits for the broker fails with EINTR if a signal comes first whose handler
 * lacks SA_RESTART. Nobody expects that of stat or mkdir.
 *
 * The flag cannot be added to every handler, since a program may count on a signal to end a read. But dash
 * and BusyBox's shell catch the end of each child without it, only to note that, and are every script's
 * /bin/sh. So their handler gets it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "broker/call.h"

static bool is_small_shell(const struct call *call)
{
        char link[32], program[PATH_MAX];

        snprintf(link, sizeof link, "/proc/%d/exe", call->thread);
        return read_link_at(AT_FDCWD, link, program) == 0 &&
               (ends_with(program, "/dash") || ends_with(program, "/busybox"));
}

/* The C library hands the kernel a copy of the program's struct, in which the flags follow the handler. */
static verdict add_restart(struct call *call)
{
        struct {
                uint64_t handler, flags;
        } action;

        if (is_small_shell(call) && call_read(call, call->arguments[1], &action, sizeof action) == 0) {
                action.flags |= SA_RESTART;
                call_write(call, call->arguments[1], &action, sizeof action);
        }
        return VERDICT_PASS;
}

static const struct call_rule rules[] = {
        { SYS_rt_sigaction, { IS_INT(0, SIGCHLD), IS_NOT_INT(1, 0) }, .handler = add_restart },
};

const struct rule_set restarting_shells = { .rules = rules, .count = COUNT(rules), .watches_start = true };
