/* fail-call fail|kill TASK N COMMAND...: runs COMMAND. When the TASKth process or thread of Cloche's makes
 * its Nth system call, that fails, or the process is killed. Workers are spared, and so is a shell that runs
 * Cloche.
 *
 * It ends when all processes have. The file `fault` then names the call and its program, or is empty if it
 * never came. With a TASK of -1 nothing fails, and the file has a line for each call: TASK, N, the call's
 * number and the stack pointer. The last two tell one place in the code from another.
 *
 * It traces them, since a process can have only one seccomp listener, and Cloche may need that itself. */
#include <elf.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/scoped.h"
#include "base/text.h"

/* These cannot fail, or leave no way to go on or to clear up if they do. */
static const int spared[] = {
        SYS_exit,
        SYS_exit_group,
        SYS_rt_sigreturn,
        SYS_rt_sigprocmask,
        SYS_getpid,
        SYS_gettid,
        SYS_getuid,
        SYS_geteuid,
        SYS_getegid,
        SYS_umask,
        SYS_close,
        SYS_munmap,
        SYS_futex,
        SYS_brk,
        SYS_rseq,
        SYS_waitid,
        SYS_wait4,
        SYS_shutdown,
        SYS_madvise,
        SYS_set_robust_list,
        SYS_getgid,
        SYS_getppid,
        SYS_restart_syscall,
        SYS_uname,
        SYS_getrusage,
        SYS_kill,
        SYS_tgkill,
        SYS_pidfd_send_signal,
};

struct task {
        pid_t id; /* 0 once it has become a worker */
        long calls;
        bool awaits_main; /* the command's first call there is fcntl; those before it are libc's */
        bool is_failing;
};

struct injector {
        bool kills;
        long task, call;
        struct task tasks[256];
        long task_count;
        int report;
};

/* At a call's entry, keeps the kernel from making it. At its exit, sets its result. */
static void fail_call(pid_t id, bool at_entry)
{
        struct user_regs_struct registers;
        struct iovec all = { &registers, sizeof registers };

        ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &all);
#ifdef __x86_64__
        *(at_entry ? &registers.orig_rax : &registers.rax) = at_entry ? SYS_getpid : -ENOMEM;
#else
        if (at_entry)
                ptrace(PTRACE_SETREGSET, id, NT_ARM_SYSTEM_CALL, &(struct iovec){ &(int){ SYS_getpid }, 4 });
        else
                registers.regs[0] = -ENOMEM;
#endif
        ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &all);
}

static bool is_spared(long call)
{
        for (size_t i = 0; i < COUNT(spared); i++)
                if (call == spared[i])
                        return true;
        return false;
}

/* Valid until the next call. */
static const char *program_of(pid_t id)
{
        static char name[64];

        snprintf(name, sizeof name, "/proc/%d/comm", id);
        scoped_fd int file = open(name, O_RDONLY | O_CLOEXEC);
        ssize_t size = read(file, name, sizeof name);
        name[size > 0 ? size - 1 : 0] = '\0';
        return name;
}

static struct task *find_task(struct injector *injector, pid_t id)
{
        for (long i = 0; i < injector->task_count; i++)
                if (injector->tasks[i].id == id)
                        return &injector->tasks[i];
        return NULL;
}

static struct task *add_task(struct injector *injector, pid_t id)
{
        if (!after(program_of(id), "cloche") || injector->task_count == (long)COUNT(injector->tasks))
                return NULL;
        injector->tasks[injector->task_count] = (struct task){ .id = id };
        return &injector->tasks[injector->task_count++];
}

static void meet_call(struct injector *injector, struct task *task)
{
        struct __ptrace_syscall_info call = { 0 };

        ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof call, &call);
        if (task->is_failing)
                fail_call(task->id, task->is_failing = false);
        if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
                return;

        const long number = (long)call.entry.nr;
        task->awaits_main &= number != SYS_fcntl;
        /* Adding to an eventfd cannot fail either. */
        const bool adds_to_counter = number == SYS_write && call.entry.args[2] == sizeof(uint64_t);
        /* Nor can the broker's taking or answering of a call, while its caller lives. */
        const uint32_t request = number == SYS_ioctl ? (uint32_t)call.entry.args[1] : 0;
        const bool serves_worker = request == SECCOMP_IOCTL_NOTIF_RECV || request == SECCOMP_IOCTL_NOTIF_SEND;
        if (task->awaits_main || adds_to_counter || serves_worker || is_spared(number))
                return;
        if (injector->task < 0)
                dprintf(injector->report, "%td %ld %ld %lu\n", task - injector->tasks, task->calls, number,
                        (unsigned long)call.stack_pointer);
        if (task->calls++ != injector->call)
                return;
        dprintf(injector->report, "system call %ld of %s", number, program_of(task->id));
        if (injector->kills)
                kill(task->id, SIGKILL);
        else
                fail_call(task->id, task->is_failing = true);
}

/* Stopping at each call is slow, so only the chosen task does, and only until its fault. */
static bool is_watched(const struct injector *injector, const struct task *task)
{
        if (!task || injector->task < 0)
                return task != NULL;
        return task == &injector->tasks[injector->task] &&
               (task->calls <= injector->call || task->is_failing);
}

static void meet_stop(struct injector *injector, pid_t id, int status)
{
        const int event = status >> 16, number = WSTOPSIG(status);
        const bool is_call = number == (SIGTRAP | 0x80);
        struct task *task = find_task(injector, id);

        if (event == PTRACE_EVENT_EXEC && task && !after(program_of(id), "cloche")) {
                task->id = 0;
                ptrace(PTRACE_DETACH, id, 0, 0);
                return;
        }
        /* A new thread or process first stops with the second of these. */
        if (!task && (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_STOP) &&
            (task = add_task(injector, id)))
                task->awaits_main = event == PTRACE_EVENT_EXEC;
        if (is_call && task)
                meet_call(injector, task);
        ptrace(is_watched(injector, task) ? PTRACE_SYSCALL : PTRACE_CONT, id, 0,
               event || is_call ? 0 : number);
}

static pid_t start_traced(char **command)
{
        const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                             PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
        int gate[2];

        if (pipe2(gate, O_CLOEXEC) < 0)
                return -1;
        pid_t child = fork();
        if (child == 0) {
                if (read(gate[0], &(char){ 0 }, 1) == 1)
                        execvp(command[0], command);
                _exit(99);
        }
        return ptrace(PTRACE_SEIZE, child, 0, options) == 0 && write(gate[1], "", 1) == 1 ? child : -1;
}

int main(int count, char **arguments)
{
        int status = 0, change;

        if (count < 5)
                return 99;
        struct injector injector = { .kills = same(arguments[1], "kill"),
                                     .task = strtol(arguments[2], NULL, 10),
                                     .call = strtol(arguments[3], NULL, 10),
                                     .report =
                                             open("fault", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644) };
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        const pid_t child = start_traced(arguments + 4);
        if (child < 0 || injector.report < 0)
                return 99;

        for (pid_t id; (id = waitpid(-1, &change, __WALL)) > 0;)
                if (WIFSTOPPED(change))
                        meet_stop(&injector, id, change);
                else if (id == child)
                        status = change;
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
