/* Signals, where Landlock cannot judge them: before its version 6, and where the commands of one sandbox must
 * reach each other, since each has a domain of its own. A signal for another process is sent by the broker,
 * and names the supervisor as its sender. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "broker/landlock/enclosure.h"

/* The pidfd comes first, so that the id cannot pass to another process after it has been judged. */
static verdict signal_process(pid_t process, int signal, siginfo_t *details)
{
        scoped_fd int pidfd = pidfd_open(process, 0);

        if (pidfd < 0 || !is_enclosed(process))
                return -ESRCH;
        return verdict_of(pidfd_send_signal(pidfd, signal, details, 0));
}

static verdict signal_all_others(const struct call *call, int signal)
{
        scoped_dir DIR *processes = opendir("/proc");
        verdict result = -ESRCH;

        for (pid_t process; (process = next_enclosed(processes));)
                if (!is_callers_process(call, process) && signal_process(process, signal, NULL) == 0)
                        result = 0;
        return result;
}

static bool has_enclosed_member(pid_t group)
{
        scoped_dir DIR *processes = opendir("/proc");

        for (pid_t process; (process = next_enclosed(processes));)
                if (getpgid(process) == group)
                        return true;
        return false;
}

/* A group lies within one session, and no session of the sandbox's has the host's processes. But a worker can
 * join the group of a supervisor, which leads it. */
static verdict signal_group(pid_t group, int signal)
{
        bool is_enclosed_group = is_enclosed(group) || (getpgid(group) < 0 && has_enclosed_member(group));

        return group > 1 && is_enclosed_group ? verdict_of(kill(-group, signal)) : -ESRCH;
}

static verdict on_kill(struct call *call)
{
        pid_t target = (pid_t)call->arguments[0];
        int signal = (int)call->arguments[1];

        if (target > 0)
                return is_callers_process(call, target) ? VERDICT_CONTINUE
                                                        : signal_process(target, signal, NULL);
        if (target == -1)
                return signal_all_others(call, signal);
        return target == INT_MIN ? -ESRCH : signal_group(target ? -target : getpgid(call->thread), signal);
}

/* For the calls whose first argument is a process or a thread. `data` is where their siginfo_t is, if any. */
static verdict on_directed_signal(struct call *call)
{
        const int *position = call->rule->data;
        uint64_t copy[6];
        siginfo_t details;

        if (is_callers_process(call, (pid_t)call->arguments[0]))
                return VERDICT_CONTINUE;
        memcpy(copy, call->arguments, sizeof copy);
        if (position) {
                if (call_read(call, copy[*position], &details, sizeof details) < 0)
                        return -errno;
                copy[*position] = (uintptr_t)&details;
        }
        if (!is_enclosed((pid_t)copy[0]))
                return -ESRCH;
        return verdict_of(syscall(call->number, copy[0], copy[1], copy[2], copy[3]));
}

static verdict on_signal_by_pidfd(struct call *call)
{
        char path[64], text[512];
        const char *field;
        siginfo_t details;

        snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", call->thread, (int)call->arguments[0]);
        if (read_setting(AT_FDCWD, path, text, sizeof text) < 0 || !(field = strstr(text, "\nPid:")))
                return -EBADF;
        if ((unsigned)call->arguments[3])
                return -EINVAL;
        if (call->arguments[2] && call_read(call, call->arguments[2], &details, sizeof details) < 0)
                return -errno;
        return signal_process((pid_t)strtol(field + strlen("\nPid:"), NULL, 10), (int)call->arguments[1],
                              call->arguments[2] ? &details : NULL);
}

/* A descriptor's owner gets a signal of the worker's choice when the descriptor is ready. */
static verdict on_setting_owner(struct call *call)
{
        return is_callers_process(call, (pid_t)call->arguments[2]) ? VERDICT_CONTINUE : -EPERM;
}

static const struct call_rule rules[] = {
        { SYS_kill, .handler = on_kill },
        { SYS_tkill, .handler = on_directed_signal },
        { SYS_tgkill, .handler = on_directed_signal },
        { SYS_rt_sigqueueinfo, .handler = on_directed_signal, .data = &(const int){ 2 } },
        { SYS_rt_tgsigqueueinfo, .handler = on_directed_signal, .data = &(const int){ 3 } },
        { SYS_pidfd_send_signal, .handler = on_signal_by_pidfd },
        { SYS_fcntl, { IS_INT(1, F_SETOWN), IS_NOT_INT(2, 0) }, .handler = on_setting_owner },

        /* These take the owner from memory. */
        { SYS_fcntl, { IS_INT(1, F_SETOWN_EX) }, .error = EPERM },
        { SYS_ioctl, { IS_INT(1, FIOSETOWN) }, .error = EPERM },
        { SYS_ioctl, { IS_INT(1, SIOCSPGRP) }, .error = EPERM },
};

const struct rule_set enclosed_signals = { .rules = rules,
                                           .count = COUNT(rules),
                                           .needed_for = "--backend landlock" };
