#include "supervisor/command.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "supervisor/start.h"

#define KILLER_PATIENCE SECOND

int command_start(struct live_command *command, const struct command_order *order, cloche_error *error)
{
        struct stat input = { 0 };
        struct started worker;

        command->started = clock_now();
        command->deadline = order->timeout ? command->started + order->timeout : NEVER;
        command->timesheet.next_look = order->is_unmeasured ? NEVER : command->started + SAMPLE_PERIOD;
        limiter_note_start(command->limiter);
        if (!order->arguments.count)
                return 0;
        if (order->has_record)
                peaks_start(&command->peaks, command->limiter);
        if (start_process(command->sandbox, order, command->limiter, command->lineage.mark, &worker, error) <
            0) {
                peaks_release(&command->peaks);
                return -1;
        }
        command->lineage.worker = command->group = worker.pid;
        command->outcome.conditions = worker.conditions;
        /* The program's time begins with its exec, and not with the preparations. */
        command->started = worker.conditions.time ?: command->started;
        if (order->timeout)
                command->deadline = command->started + order->timeout;
        if (order->announces_start)
                channel_send(command->channel, MESSAGE_STARTED, NULL, 0, CHANNEL_NO_WAIT);
        if (order->fds[STDIN_FILENO] >= 0)
                fstat(order->fds[STDIN_FILENO], &input);
        command->linger = (struct linger){ .input = input.st_ino, .last = !command->lineage.mark };
        return 0;
}

static bool start_killer(struct live_command *command, int signal)
{
        const char *killer = command->sandbox->killer;
        struct command_order order = NO_COMMAND_ORDER;
        struct started started = { 0 };
        cloche_error ignored;
        char group[16];

        const bool asks_for_end = signal == SIGTERM || signal == SIGINT || signal == SIGKILL;

        if (!killer || !command->lineage.worker || command->has_deputy || !asks_for_end)
                return false;
        snprintf(group, sizeof group, "%d", command->group);
        const char *words[] = { killer, group, sigabbrev_np(signal), NULL };
        order.arguments.items = words;
        order.environment.items = &words[COUNT(words) - 1];
        order.working_directory = ".";
        command->killer.signal = signal;
        command->killer.deadline = clock_now() + KILLER_PATIENCE;
        start_process(command->sandbox, &order, NULL, 0, &started, &ignored);
        command->killer.pid = started.pid;
        return started.pid != 0;
}

/* Finishes sending a signal, after the exec killer has run or at once if there is none. */
static void complete_signal(struct live_command *command, int signal, bool delivered)
{
        pid_t worker = command->lineage.worker;

        command->killer.pid = 0;
        /* The worker may have moved on to another group. */
        if (command->state == COMMAND_RUNNING && !delivered && worker && kill(-worker, signal) < 0)
                kill(worker, signal);
        if (command->state != COMMAND_STOPPING)
                return;
        if (!delivered)
                signal_descendants(command->lineage, SIGTERM);
        /* A stopped process would never handle the TERM. */
        signal_descendants(command->lineage, SIGCONT);
        command->deadline = clock_now() + command->sandbox->grace;
}

static void send_signal(struct live_command *command, int signal)
{
        if (!command->killer.pid && !start_killer(command, signal))
                complete_signal(command, signal, false);
}

static void begin_ending(struct live_command *command, enum command_state state, cloche_reason reason,
                         int signal)
{
        if (command->state >= state)
                return;
        if (command->state == COMMAND_RUNNING || reason == CLOCHE_LIMIT)
                command->outcome.reason = reason;
        command->state = state;
        send_signal(command, signal);
}

void command_stop(struct live_command *command, cloche_reason reason)
{
        begin_ending(command, COMMAND_STOPPING, reason, SIGTERM);
}

void command_kill(struct live_command *command, cloche_reason reason)
{
        begin_ending(command, COMMAND_KILLING, reason, SIGKILL);
}

void command_end_at_limit(struct live_command *command, enum limit limit)
{
        struct outcome *outcome = &command->outcome;
        /* What the worker left behind is being killed, and its usage has only now come to light. */
        const bool is_cleaning_up = outcome->reason == CLOCHE_EXITED || outcome->reason == CLOCHE_SIGNALED;

        if (command->state >= COMMAND_KILLING && !is_cleaning_up)
                return;
        outcome->limit = limit;
        command_kill(command, CLOCHE_LIMIT);
        outcome->reason = CLOCHE_LIMIT;
}

void command_forward(struct live_command *command, int signal)
{
        pid_t worker = command->lineage.worker;

        if (!worker || !signal)
                return;
        command->forwarded = signal;
        if (command->state == COMMAND_RUNNING)
                send_signal(command, signal);
        else
                kill(-worker, signal);
}

bool command_owns(const struct live_command *command, pid_t child)
{
        return child == command->killer.pid || lineage_has(command->lineage, child);
}

static void add_usage(struct outcome *outcome, const struct rusage *usage)
{
        outcome->user_ns += timeval_ns(usage->ru_utime);
        outcome->system_ns += timeval_ns(usage->ru_stime);
        outcome->max_rss_bytes = MAX(outcome->max_rss_bytes, (uint64_t)usage->ru_maxrss * 1024);
        outcome->written_bytes += (uint64_t)usage->ru_oublock * 512;
}

static void note_worker_end(struct live_command *command, int status)
{
        struct outcome *outcome = &command->outcome;
        bool interrupted = WIFSIGNALED(status) || (command->forwarded == SIGINT && WEXITSTATUS(status));

        command->lineage.worker = 0;
        outcome->wait_status = status;
        limiter_note_end(command->limiter);
        peaks_note_end(&command->peaks, command->lineage);
        if (command->state != COMMAND_RUNNING)
                return;
        outcome->reason = WIFEXITED(status)                        ? CLOCHE_EXITED
                          : WTERMSIG(status) == command->forwarded ? CLOCHE_CANCELLED
                                                                   : CLOCHE_SIGNALED;
        if (limiter_explains(command->limiter, status, &outcome->limit))
                outcome->reason = CLOCHE_LIMIT;
        /* A command that was interrupted leaves nothing in the background. */
        command->linger.last |= interrupted;
        command->state =
                command->has_deputy ? interrupted ? COMMAND_KILLING : COMMAND_OVER : COMMAND_LINGERING;
        command->deadline = MIN(command->deadline, clock_now() + command->sandbox->grace);
}

static void note_worker_stop(const struct live_command *command)
{
        if (command->has_deputy)
                kill(command->group, SIGCONT);
        else
                /* Without waiting: the owner may be waiting to send, and not polling. */
                channel_send(command->channel, MESSAGE_STOPPED, NULL, 0, CHANNEL_NO_WAIT);
}

void command_note(struct live_command *command, pid_t child, int status, const struct rusage *usage)
{
        bool is_worker = child == command->lineage.worker;

        if (WIFSTOPPED(status)) {
                if (is_worker)
                        note_worker_stop(command);
        } else if (child == command->killer.pid) {
                complete_signal(command, command->killer.signal, status == 0);
        } else {
                command->last_end = clock_now();
                add_usage(&command->outcome, usage);
                if (is_worker)
                        note_worker_end(command, status);
        }
}

static void linger(struct live_command *command, uint64_t now)
{
        if (now >= command->deadline ||
            !(command->next_look = linger_look(&command->linger, command->lineage, command->deadline)))
                command->state = command->linger.last ? COMMAND_KILLING : COMMAND_OVER;
}

static void take_steps(struct live_command *command, uint64_t now)
{
        if (command->state == COMMAND_RUNNING && now >= command->deadline)
                command_stop(command, CLOCHE_TIMEOUT);
        if (command->state == COMMAND_LINGERING && (now >= command->next_look || !has_children()))
                linger(command, now);
        if (command->state == COMMAND_STOPPING && !command->killer.pid &&
            (now >= command->deadline ||
             (!command->lineage.worker && !signal_descendants(command->lineage, 0))))
                command_kill(command, CLOCHE_TIMEOUT);
        /* A process that is forked during one round of signals is adopted, and found by the next round. */
        if (command->state == COMMAND_KILLING && !command->killer.pid &&
            !signal_descendants(command->lineage, SIGKILL))
                command->state = COMMAND_OVER;
}

static uint64_t advance_state(struct live_command *command)
{
        uint64_t now = clock_now();

        if (command->killer.pid && now >= command->killer.deadline) {
                kill(command->killer.pid, SIGKILL);
                complete_signal(command, command->killer.signal, false);
        }
        if (!command->killer.pid)
                take_steps(command, now);
        if (command->killer.pid)
                return command->killer.deadline;
        if (command->state == COMMAND_LINGERING)
                return command->next_look;
        return command->state < COMMAND_KILLING ? command->deadline : NEVER;
}

static uint64_t reaped_time(const struct live_command *command)
{
        return command->outcome.user_ns + command->outcome.system_ns;
}

/* If a command is its sandbox's only one, the limiter follows the same tree and its timesheet is used. */
static struct timesheet *timesheet_of(struct live_command *command)
{
        bool has_whole_tree = command->group && !command->lineage.mark;

        return has_whole_tree && limiter_samples(command->limiter) ? &command->limiter->timesheet
                                                                   : &command->timesheet;
}

uint64_t command_advance(struct live_command *command)
{
        uint64_t next = advance_state(command);

        if (!command->group || command->has_deputy || command->state >= COMMAND_KILLING)
                return next;
        uint64_t peaks = peaks_follow(&command->peaks, command->lineage);
        next = MIN(next, peaks);
        if (timesheet_of(command) != &command->timesheet)
                return next;
        uint64_t look = timesheet_follow(&command->timesheet, command->lineage, reaped_time(command));
        return MIN(next, look);
}

static void complete_usage(struct live_command *command)
{
        struct outcome *outcome = &command->outcome;
        struct timesheet *timesheet = timesheet_of(command);

        if (timesheet->now.processes.count)
                timesheet_look(timesheet, command->lineage, reaped_time(command), false);
        if (command->group && !command->lineage.mark)
                timesheet->dropped_ns =
                        MAX(timesheet->dropped_ns,
                            excess(limiter_cgroup_time(command->limiter), reaped_time(command)));
        timesheet_add_dropped(timesheet, &outcome->user_ns, &outcome->system_ns);
        outcome->max_rss_bytes = MAX(outcome->max_rss_bytes, timesheet->most_resident);
        timesheet_release(timesheet);
        peaks_report(&command->peaks, outcome);
}

void command_report(struct live_command *command)
{
        struct outcome *outcome = &command->outcome;
        cloche_error error;

        complete_usage(command);
        if (command->has_deputy && !WIFSIGNALED(outcome->wait_status))
                return;
        if (command->lineage.worker) {
                error_set(&error, 0,
                          "cannot end the worker, which runs as another user; give it an --exec-killer");
                channel_send(command->channel, MESSAGE_FAILED, &error, sizeof error, CHANNEL_NO_WAIT);
                return;
        }
        /* The result must not depend on whether the worker or the check came first. */
        if (outcome->reason == CLOCHE_LIMIT && outcome->limit != LIMIT_FILE_SIZE)
                outcome->wait_status = W_EXITCODE(0, SIGKILL);
        memcpy(outcome->mechanisms, command->limiter->mechanisms, sizeof outcome->mechanisms);
        outcome->backend = command->sandbox->backend;
        outcome->wall_ns = (command->group ? command->last_end : clock_now()) - command->started;
        /* In a lasting sandbox this does not wait: an owner that is not reading must not hold up other
         * commands. */
        channel_send(command->channel, MESSAGE_ENDED, outcome, sizeof *outcome,
                     command->lineage.mark ? CHANNEL_NO_WAIT : CHANNEL_WAIT);
}
