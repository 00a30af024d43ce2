/* The supervisor's loop over its table of commands.
 *
 * The first command of the table stands for the whole sandbox: its channel is the sandbox's, its tree is
 * every process, and the supervisor ends with it. In a lasting sandbox it has no worker, and the others come
 * and go beside it. */
#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/shrink.h"
#include "broker/broker.h"
#include "supervisor/command.h"
#include "supervisor/start.h"

enum {
        EVENT_CHILDREN,
        EVENT_OWNER,
        EVENT_RELAY,
        EVENT_BROKER,
        EVENT_LIMITER, /* it only ends the wait */
        FIRST_COMMAND_EVENT,
};

struct supervisor {
        struct supervisor_order *order;
        struct limiter limiter;
        int signals;
        uint64_t next_mark;
        uint64_t rest;      /* for shrink_when_due */
        struct arena arena; /* of the lists, which grow to their largest size and stay so */
        LIST(struct live_command) commands;
        LIST(int) drained;
        LIST(struct pollfd) events;
};

static int watch_over(struct supervisor *supervisor, cloche_error *error);

static struct live_command *whole(const struct supervisor *supervisor)
{
        return supervisor->commands.items;
}

static int add_command(struct supervisor *supervisor, int channel, uint64_t mark, cloche_error *error)
{
        size_t count = supervisor->commands.count;

        list_add(&supervisor->arena, &supervisor->commands,
                 (struct live_command){ .sandbox = supervisor->order,
                                        .limiter = &supervisor->limiter,
                                        .channel = channel,
                                        .lineage.mark = mark });
        return supervisor->commands.count > count ? 0 : fail_memory(error);
}

/* A terminal belongs to a session, and Ctrl-Z stops a worker only if its parent is in that session. So a
 * command with a terminal gets a copy of the supervisor, which leads the session and has only this command.
 */
static _Noreturn void deputise(struct supervisor *supervisor, struct command_order *order)
{
        struct live_command command = supervisor->commands.items[--supervisor->commands.count];
        cloche_error error;

        list_each (other, &supervisor->commands)
                close(other->channel);
        list_each (fd, &supervisor->drained)
                close(*fd);
        close_fd(&supervisor->order->relay);
        *whole(supervisor) = command;
        supervisor->commands.count = 1;
        supervisor->drained.count = 0;
        limiter_forget_tree(&supervisor->limiter);
        if (detach_from_caller(&error) < 0 || command_start(whole(supervisor), order, &error) < 0)
                report_failure(command.channel, &error);
        command_order_forget(order);
        if (watch_over(supervisor, &error) < 0)
                report_failure(command.channel, &error);
        /* When a session ends, its foreground group gets SIGHUP. That would kill what `server &` has left
         * there. */
        tcsetpgrp(open("/dev/tty", O_RDWR | O_CLOEXEC), getpgrp());
        _exit(0);
}

static int start_deputy(struct supervisor *supervisor, struct live_command *command,
                        struct command_order *order, cloche_error *error)
{
        pid_t pid = fork();

        if (pid == 0)
                deputise(supervisor, order);
        if (pid < 0)
                return fail_errno(error, "cannot start the worker");
        command->has_deputy = true;
        command->group = command->lineage.worker = pid;
        return command_start(command, &NO_COMMAND_ORDER, error);
}

static int start_another(struct supervisor *supervisor, struct command_order *order, cloche_error *error)
{
        if (whole(supervisor)->state != COMMAND_RUNNING)
                return fail(error, "the sandbox is ending");
        if (!supervisor->next_mark)
                return fail(error, "the sandbox cannot tell more commands apart; raise `ulimit -Hx`");
        TRY(add_command(supervisor, order->channel, supervisor->next_mark--, error));

        struct live_command *command = &supervisor->commands.items[supervisor->commands.count - 1];
        int result = order->terminal ? start_deputy(supervisor, command, order, error)
                                     : command_start(command, order, error);
        if (result < 0)
                supervisor->commands.count--;
        return result;
}

static void accept_command(struct supervisor *supervisor, struct message *message)
{
        struct command_order order = NO_COMMAND_ORDER;
        cloche_error error;

        /* If the message is damaged, the command's channel is closed with it, which tells the owner. */
        if (message_read(message, describe_command_order, &order, NULL) < 0)
                return;
        if (start_another(supervisor, &order, &error) < 0) {
                channel_send(order.channel, MESSAGE_FAILED, &error, sizeof error, CHANNEL_NO_WAIT);
                close(order.channel);
        }
        command_order_forget(&order);
}

static void accept_drain(struct supervisor *supervisor, struct message *message)
{
        size_t count = supervisor->drained.count;
        int fd = -1;

        if (message_read(message, describe_descriptor, &fd, NULL) < 0)
                return;
        list_add(&supervisor->arena, &supervisor->drained, fd);
        if (supervisor->drained.count == count)
                close(fd);
}

static void hear(struct supervisor *supervisor, size_t index)
{
        struct live_command *command = &supervisor->commands.items[index];
        scoped_message struct message message = { 0 };
        cloche_error error;
        int signal;

        if (channel_receive(command->channel, CHANNEL_NO_WAIT, &message, &error) < 0) {
                /* A shortage of memory or descriptors loses only this message, and does not kill the
                 * command. */
                if (error.number != EAGAIN && error.number != EMFILE && error.number != ENOMEM)
                        command_kill(command, CLOCHE_CANCELLED);
        } else if (message.type == MESSAGE_CANCEL) {
                command_stop(command, CLOCHE_CANCELLED);
        } else if (message.type == MESSAGE_OVER_OUTPUT_LIMIT) {
                command_end_at_limit(command, LIMIT_OUTPUT);
        } else if (message.type == MESSAGE_SIGNAL && message_copy(&message, &signal, sizeof signal)) {
                command_forward(command, signal);
        } else if (message.type == MESSAGE_COMMAND && !command->group) {
                accept_command(supervisor, &message);
                supervisor->rest = rest_from_now();
        } else if (message.type == MESSAGE_DRAIN && !command->group) {
                accept_drain(supervisor, &message);
        }
}

/* The command whose child has something to report, or NULL. This must be asked before the child is reaped. */
static struct live_command *find_parent(const struct supervisor *supervisor, pid_t *pid)
{
        siginfo_t child = { 0 };

        *pid = -1;
        if (supervisor->commands.count == 1)
                return whole(supervisor);
        if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 || !child.si_pid)
                return NULL;
        *pid = child.si_pid;
        /* A main process stays its command's, whatever mark it has taken. */
        list_each (command, &supervisor->commands)
                if (command->lineage.worker == *pid)
                        return command;
        list_each (command, &supervisor->commands)
                if (command != whole(supervisor) && command_owns(command, *pid))
                        return command;
        return whole(supervisor);
}

static void reap(struct supervisor *supervisor)
{
        struct signalfd_siginfo ignored;
        struct rusage usage;
        int status;
        pid_t pid;

        if (read(supervisor->signals, &ignored, sizeof ignored) < 0)
                return;
        for (struct live_command *command;
             (command = find_parent(supervisor, &pid)) &&
             (pid = wait4(pid, &status, WNOHANG | WUNTRACED | __WALL, &usage)) > 0;) {
                command_note(command, pid, status, &usage);
                if (!WIFSTOPPED(status) && limiter_check_reaped(&supervisor->limiter, &usage))
                        command_end_at_limit(whole(supervisor), LIMIT_MEMORY);
        }
}

/* A command that the sandbox's end takes along has the sandbox's reason. */
static void share_fate(const struct live_command *sandbox, struct live_command *command)
{
        if (sandbox->state == COMMAND_RUNNING || command->state >= COMMAND_KILLING)
                return;
        command->outcome.limit = sandbox->outcome.limit;
        if (sandbox->state >= COMMAND_KILLING) {
                command_kill(command, sandbox->outcome.reason);
        } else if (command->state == COMMAND_RUNNING) {
                /* It has had its TERM with all the others. */
                command->state = COMMAND_STOPPING;
                command->outcome.reason = sandbox->outcome.reason;
                command->deadline = sandbox->deadline;
        }
}

/* Returns when the next step is due. */
static uint64_t advance_others(struct supervisor *supervisor)
{
        uint64_t next = NEVER;

        for (size_t i = supervisor->commands.count; --i > 0;) {
                struct live_command *command = &supervisor->commands.items[i];

                share_fate(whole(supervisor), command);
                uint64_t due = command_advance(command);
                next = MIN(next, due);
                if (command->state != COMMAND_OVER)
                        continue;
                command_report(command);
                close(command->channel);
                *command = supervisor->commands.items[--supervisor->commands.count];
        }
        return next;
}

static uint64_t check_limits(struct supervisor *supervisor)
{
        struct live_command *sandbox = whole(supervisor);
        struct limiter *limiter = &supervisor->limiter;
        enum limit passed;

        if (sandbox->state >= COMMAND_KILLING)
                return NEVER;
        if (!limiter_is_due(limiter))
                return limiter->next_check;
        if (limiter_check(limiter, &passed))
                command_end_at_limit(sandbox, passed);
        /* An empty sandbox cannot grow, and so need not wake. */
        return has_children() ? limiter->next_check : NEVER;
}

static uint64_t advance(struct supervisor *supervisor)
{
        uint64_t check = check_limits(supervisor), others = advance_others(supervisor);
        enum command_state before = whole(supervisor)->state;
        /* The other commands are killed first, since each may have to go through the exec killer. */
        bool waits = before == COMMAND_KILLING && supervisor->commands.count > 1;
        uint64_t own = waits ? NEVER : command_advance(whole(supervisor));

        if (whole(supervisor)->state != before)
                others = advance_others(supervisor);
        return MIN(check, MIN(own, others));
}

static int await_events(struct supervisor *supervisor, uint64_t deadline, cloche_error *error)
{
        struct arena *arena = &supervisor->arena;
        bool hears_owner = whole(supervisor)->state < COMMAND_KILLING;

        supervisor->events.count = 0;
        list_add(arena, &supervisor->events, (struct pollfd){ supervisor->signals, POLLIN, 0 });
        list_add(arena, &supervisor->events,
                 (struct pollfd){ hears_owner ? supervisor->order->owner : -1, POLLIN, 0 });
        list_add(arena, &supervisor->events, (struct pollfd){ supervisor->order->relay, POLLIN, 0 });
        list_add(arena, &supervisor->events,
                 (struct pollfd){ broker_descriptor(supervisor->order->running_broker), POLLIN, 0 });
        list_add(arena, &supervisor->events,
                 (struct pollfd){ hears_owner ? limiter_descriptor(&supervisor->limiter) : -1, POLLIN, 0 });
        list_each (command, &supervisor->commands) {
                bool listens =
                        command->state < COMMAND_KILLING && !command->killer.pid && !command->has_deputy;

                list_add(arena, &supervisor->events,
                         (struct pollfd){ listens ? command->channel : -1, POLLIN, 0 });
        }
        list_each (fd, &supervisor->drained)
                list_add(arena, &supervisor->events, (struct pollfd){ *fd, POLLIN, 0 });
        TRY(arena_check(arena, 0, error));
        /* The time-out is finer than poll's, for the looks at a tree that is about to reach its limit. */
        uint64_t left = excess(deadline, clock_now());
        struct timespec patience = { (time_t)(left / SECOND), (long)(left % SECOND) };
        if (ppoll(supervisor->events.items, supervisor->events.count, deadline == NEVER ? NULL : &patience,
                  NULL) < 0 &&
            errno != EINTR)
                return fail_errno(error, "cannot watch the worker");
        return 0;
}

/* Returns whether anybody may still write to it. */
static bool drain(int fd)
{
        char ignored[16 * 1024];
        ssize_t size = read(fd, ignored, sizeof ignored);

        return size > 0 || (size < 0 && errno == EAGAIN);
}

static void handle_events(struct supervisor *supervisor)
{
        const struct pollfd *events = supervisor->events.items, *channels = events + FIRST_COMMAND_EVENT;
        size_t commands = supervisor->commands.count;

        for (size_t i = supervisor->drained.count; i-- > 0;) {
                int *fd = &supervisor->drained.items[i];

                if (channels[commands + i].revents && !drain(*fd)) {
                        close(*fd);
                        *fd = supervisor->drained.items[--supervisor->drained.count];
                }
        }
        if (events[EVENT_CHILDREN].revents)
                reap(supervisor);
        if (events[EVENT_RELAY].revents && !network_serve(supervisor->order->relay))
                close_fd(&supervisor->order->relay);
        if (events[EVENT_BROKER].revents)
                broker_attend(supervisor->order->running_broker);
        if (events[EVENT_OWNER].revents)
                command_kill(whole(supervisor), CLOCHE_CANCELLED);
        for (size_t i = 0; i < commands; i++)
                if (channels[i].revents)
                        hear(supervisor, i);
}

static int watch_over(struct supervisor *supervisor, cloche_error *error)
{
        for (;;) {
                uint64_t next = advance(supervisor);

                if (whole(supervisor)->state == COMMAND_OVER)
                        break;
                if (supervisor->order->lasting && !whole(supervisor)->group) {
                        uint64_t rest = shrink_when_due(&supervisor->rest);

                        next = MIN(next, rest);
                }
                TRY(await_events(supervisor, next, error));
                handle_events(supervisor);
        }
        command_report(whole(supervisor));
        return 0;
}

static int announce_ready(int channel, cloche_error *error)
{
        scoped_fd int root = open("/", O_PATH | O_CLOEXEC);

        if (root < 0)
                return fail_errno(error, "cannot open the sandbox's root");
        return channel_write(channel, MESSAGE_READY, describe_descriptor, &root, error);
}

static int run(struct supervisor *supervisor, cloche_error *error)
{
        struct supervisor_order *order = supervisor->order;
        struct pollfd owner = { .fd = order->channel, .events = POLLRDHUP };
        sigset_t children;

        sigemptyset(&children);
        sigaddset(&children, SIGCHLD);
        if ((supervisor->signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
                return fail_errno(error, "cannot watch the worker");
        TRY(prepare_sandbox(order, error));
        if (poll(&owner, 1, 0) > 0)
                return fail(error, "the caller has gone");
        TRY(broker_open((struct call_context){ &order->broker, &order->view }, order->limits[LIMIT_PIDS] != 0,
                        &order->running_broker, error));
        limiter_start(&supervisor->limiter, order);
        TRY(add_command(supervisor, order->channel, 0, error));
        TRY(command_start(whole(supervisor), &order->command, error));
        supervisor_order_forget(order);
        if (order->lasting) {
                TRY(first_mark(&supervisor->next_mark, error));
                TRY(announce_ready(order->channel, error));
        }
        return watch_over(supervisor, error);
}

void supervise(struct supervisor_order *order)
{
        struct supervisor supervisor = { .order = order };
        cloche_error error;

        if (run(&supervisor, &error) == 0)
                return;
        end_descendants();
        report_failure(order->channel, &error);
}
