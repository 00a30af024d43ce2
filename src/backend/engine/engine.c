#include "backend/engine/engine.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/process.h"

/* An engine that is killed halfway leaves its container behind, so it always gets this long to finish. */
#define PATIENCE (10 * SECOND)

int engine_run_prepare(struct engine_run *run, const struct order *order, cloche_error *error)
{
        struct handover *handover = &run->handover;
        char supervisor[PATH_MAX];

        *handover = (struct handover){ .order = *order };
        handover->order.terminal = -1;
        handover->order.engine = (struct engine){ 0 };
        run->engine = &order->engine;
        run->deadline = order->supervisor.command.timeout
                                ? clock_now() + order->supervisor.command.timeout + PATIENCE
                                : NEVER;
        TRY(helper_locate("cloche-supervisor", supervisor, error));
        /* In a container, an absolute link on the way would lead into the image. */
        if (!(run->supervisor = path_canonical(&run->arena, supervisor)))
                return fail_errno(error, "cannot use %s", supervisor);
        return engine_memory_file(bytes_of(""), &run->complaints, error);
}

void engine_run_release(struct engine_run *run)
{
        close_fd(&run->guest);
        foothold_release(&run->foothold);
        process_signal(run->process, SIGKILL);
        process_reap(&run->process);
        close_fd(&run->complaints);
        arena_release(&run->arena);
}

void engine_add_words(struct engine_run *run, const char *const *words)
{
        for (; *words; words++)
                list_add(&run->arena, &run->arguments, *words);
}

bool engine_makes_anyway(const struct mount *mount)
{
        static const char *const names[] = { "null", "zero", "full",  "random", "urandom", "tty",
                                             "ptmx", "fd",   "stdin", "stdout", "stderr" };
        const char *name = mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_LINK
                                   ? after(mount->target, "/dev/")
                                   : NULL;

        for (size_t i = 0; name && i < COUNT(names); i++)
                if (same(name, names[i]))
                        return true;
        return false;
}

int engine_spawn(struct engine_run *run, int input, const descriptor_list *inherited, cloche_error *error)
{
        descriptor_list fds = { 0 };

        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
                list_add(&run->arena, &fds, fd == STDIN_FILENO ? input : run->complaints);
        list_each (fd, inherited)
                list_add(&run->arena, &fds, *fd);
        TRY(arena_check(&run->arena, 0, error));

        struct process_start start = { .path = run->engine->command.items[0],
                                       .arguments =
                                               engine_command(run->engine, &run->arena, run->arguments.items),
                                       .environment = run->engine->environment.items,
                                       .fds = fds.items,
                                       .fd_count = (int)fds.count };
        TRY(arena_check(&run->arena, 0, error));
        return process_spawn(&start, &run->process, error);
}

int engine_await(struct engine_run *run, int fd, cloche_error *error)
{
        for (;;) {
                struct pollfd events[] = { { .fd = fd, .events = POLLIN },
                                           { .fd = run->process, .events = POLLIN },
                                           { .fd = run->handover.order.supervisor.channel, .events = POLLIN },
                                           { .fd = run->handover.order.supervisor.owner, .events = POLLIN } };
                int ready =
                        poll(events, run->abandoned ? 2 : COUNT(events), milliseconds_until(run->deadline));

                if (ready < 0 && errno != EINTR)
                        return fail_errno(error, "cannot wait for the engine");
                if (events[0].revents)
                        return 0;
                if (events[1].revents) {
                        run->status = process_reap(&run->process);
                        return engine_fail(run->engine, run->status, run->complaints, error);
                }
                if (ready == 0)
                        return fail(error, "%s did not start the sandbox in time",
                                    run->engine->command.items[0]);
                if (ready > 0) {
                        run->abandoned = true;
                        run->deadline = MIN(run->deadline, clock_now() + PATIENCE);
                }
        }
}

void engine_go_rootless(struct engine_run *run)
{
        struct account *account = &run->handover.order.account;

        *account = (struct account){ .route = ROUTE_PRIVILEGED,
                                     .inner_uid = account->inner_uid,
                                     .inner_gid = account->inner_gid,
                                     .keeps_groups = true,
                                     .is_host_root = account->is_host_root };
}

int engine_await_guest(struct engine_run *run, cloche_error *error)
{
        scoped_message struct message message = { 0 };

        TRY(engine_await(run, run->guest, error));
        /* If none comes, the engine is on its way out, and will say why. */
        if (channel_receive(run->guest, CHANNEL_WAIT, &message, NULL) < 0)
                return engine_await(run, -1, error);
        return message.body.size ? message_read(&message, describe_foothold, &run->foothold, error) : 0;
}

int engine_hand_over(struct engine_run *run, int *pidfd, cloche_error *error)
{
        if (channel_write(run->guest, MESSAGE_ORDER, describe_handover, &run->handover, error) < 0 &&
            error->number != EPIPE && error->number != ECONNRESET)
                return -1;
        TRY(engine_await_guest(run, error));
        *pidfd = take_fd(&run->process);
        return 0;
}
