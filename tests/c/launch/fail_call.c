/* fail-call TASK N COMMAND...: runs COMMAND, and fails the Nth system call of its TASKth process or thread.
 * The worker is spared. Ends when all of them have, and writes "failed NUMBER" or "unreached" to the file
 * `fault`. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/channel.h"
#include "base/scoped.h"
#include "base/text.h"

/* These cannot fail, or leave no way to go on or to clear up if they do. */
static const int spared[] = {
        SYS_exit,    SYS_exit_group, SYS_rt_sigreturn, SYS_rt_sigprocmask,
        SYS_getpid,  SYS_gettid,     SYS_getuid,       SYS_geteuid,
        SYS_getegid, SYS_umask,      SYS_close,        SYS_munmap,
        SYS_futex,   SYS_brk,        SYS_rseq,         SYS_waitid,
        SYS_wait4,   SYS_shutdown,   SYS_madvise,      SYS_set_robust_list,
};

struct injector {
        long task, calls_left, failed;
        unsigned tasks[64];
        long task_count, executions;
        bool in_main;
};

static bool is_spared(int call)
{
        for (size_t i = 0; i < COUNT(spared); i++)
                if (call == spared[i])
                        return true;
        return false;
}

static bool should_fail(struct injector *injector, const struct seccomp_notif *call)
{
        long task = 0;

        /* The first call of Cloche's main, after libc's own start. */
        injector->in_main |= call->data.nr == SYS_fcntl;
        while (task < injector->task_count && injector->tasks[task] != call->pid)
                task++;
        /* Once the worker is executed, no new task is Cloche's. */
        if (task == injector->task_count && injector->executions < 2 && task < (long)COUNT(injector->tasks))
                injector->tasks[injector->task_count++] = call->pid;
        if (call->data.nr == SYS_execve && ++injector->executions == 2)
                injector->tasks[task] = 0;
        return injector->in_main && task == injector->task && task < injector->task_count &&
               !is_spared(call->data.nr) && injector->calls_left-- == 0;
}

static void answer(int listener, struct injector *injector)
{
        struct seccomp_notif call = { 0 };

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
                return;
        struct seccomp_notif_resp response = { .id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
        if (should_fail(injector, &call)) {
                response = (struct seccomp_notif_resp){ .id = call.id, .error = -ENOMEM };
                injector->failed = call.data.nr;
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static _Noreturn void run_watched(int socket, char **command)
{
        /* All but the call that hands over the listener. */
        struct sock_filter steps[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        };
        cloche_error error;

        /* The heap must exist by then, since nobody would answer the calls that make it. */
        void *volatile first_block = malloc(1);
        free(first_block);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                                    &(struct sock_fprog){ COUNT(steps), steps });
        if (channel_write(socket, 0, describe_descriptor, &listener, &error) == 0)
                execv(command[0], command);
        _exit(99);
}

int main(int count, char **arguments)
{
        struct pollfd listener = { .events = POLLIN };
        scoped_message struct message message = { 0 };
        int ends[2], status = 0, ended = 0;
        cloche_error error;

        if (count < 4 || channel_open(&ends[0], &ends[1], &error) < 0)
                return 99;
        struct injector injector = { strtol(arguments[1], NULL, 10), strtol(arguments[2], NULL, 10),
                                     .failed = -1 };
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        pid_t child = fork(), reaped;
        if (child == 0)
                run_watched(ends[1], arguments + 3);
        close(ends[1]);
        if (channel_receive(ends[0], CHANNEL_WAIT, &message, &error) < 0 ||
            message_read(&message, describe_descriptor, &listener.fd, &error) < 0)
                return 99;

        while ((reaped = waitpid(-1, &ended, WNOHANG)) >= 0) {
                status = reaped == child ? ended : status;
                if (poll(&listener, 1, 1) > 0 && (listener.revents & POLLIN))
                        answer(listener.fd, &injector);
        }
        FILE *report = fopen("fault", "we");
        if (!report ||
            fprintf(report, injector.failed < 0 ? "unreached" : "failed %ld", injector.failed) < 0 ||
            fclose(report))
                return 99;
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
