/* From a spec to a running command: first every refusal, then everything that has to be acquired. */
#include "launch/worker.h"

#include <fcntl.h>

#include "backend/backend.h"
#include "launch/binding.h"
#include "launch/circumstances.h"

void write_command(const cloche_worker *worker, const cloche_secrets *secrets, struct arena *arena,
                   struct command_order *order)
{
        const struct plan *plan = worker->plan;
        const char *private_directory = worker->sandbox->private_directory;

        *order = NO_COMMAND_ORDER;
        order->timeout = plan->timeout;
        order->has_record = worker->record.document;
        if (!plan->program)
                return;
        if (plan->exec.wrapper)
                list_add(arena, &order->arguments, plan->exec.wrapper);
        order->program_word = order->arguments.count;
        list_add(arena, &order->arguments, plan->program);
        list_each (argument, &plan->arguments)
                list_add(arena, &order->arguments, *argument);
        list_add(arena, &order->arguments, NULL);

        write_environment(plan, secrets, private_directory, arena, &order->environment);
        if (worker_adds_term(worker))
                list_add(arena, &order->environment,
                         arena_format(arena, "TERM=%s", worker->streams.wishes.terminal_type ?: getenv("TERM") ?: "dumb"));
        if (worker->streams.wishes.protocol) {
                list_add(arena, &order->environment,
                         arena_format(arena, "CLOCHE_PROTOCOL_READ_FD=%d", PROTOCOL_READ_FD));
                list_add(arena, &order->environment,
                         arena_format(arena, "CLOCHE_PROTOCOL_WRITE_FD=%d", PROTOCOL_WRITE_FD));
        }
        list_add(arena, &order->environment, NULL);

        order->working_directory = plan_start_folder(plan, arena, private_directory);
        order->terminal = streams_have_terminal(&worker->streams);
        memcpy(order->fds, worker->streams.far_ends, sizeof order->fds);
}

static int order_terminal(const struct terminal *terminal, bool sandboxed, struct arena *arena,
                          struct order *order, cloche_error *error)
{
        char name[64];

        /* The sandbox has its own /dev/pts, and ttyname() looks for the terminal in /dev next. */
        if (sandboxed && ptsname_r(terminal->master, name, sizeof name) == 0)
                list_add(arena, &order->mounts,
                         (struct mount){ .kind = MOUNT_DEVICE,
                                         .create = true,
                                         .source = arena_string(arena, name),
                                         .target = "/dev/console" });
        order->terminal_before = terminal->before;
        order->terminal_raw = terminal->raw;
        /* The copy lies above 2, because a forked keeper closes 0 to 2. */
        if (terminal->keyboard >= 0 &&
            (order->terminal = fcntl(terminal->keyboard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
                return fail_errno(error, "cannot use the terminal");
        return 0;
}

/* The sandbox's order carries its first command, so that both start with no message in between. */
static int start_both(cloche_worker *worker, const struct sandbox_start *start, cloche_error *error)
{
        const struct plan *plan = worker->plan;
        struct order order = { .mounts = mounts_for(&plan->access, start->arena), .terminal = -1 };

        if (plan->program_error.status)
                return fail_with(error, &plan->program_error);
        if (plan->program)
                TRY(streams_open(&worker->streams, error));
        if (streams_have_terminal(&worker->streams))
                TRY(order_terminal(&worker->streams.terminal, plan->profile->sandboxed, start->arena, &order,
                                   error));
        scoped_fd int terminal = order.terminal;

        write_command(worker, start->secrets, start->arena, &order.supervisor.command);
        order.supervisor.lasting = !plan->program;
        return sandbox_start(worker->sandbox, start, &order, error);
}

int launch_plan(const struct sandbox_start *start, struct sandbox **sandbox, cloche_error *error)
{
        if (start->spec->input_file && start->options->protocol)
                return fail(error, "a session's worker gets requests, and no --stdin");
        TRY(sandbox_plan(start, sandbox, error));
        if (start->spec->record && record_check_path(start->spec->record, error) < 0)
                return fail_redacted(start->secrets, error);
        return 0;
}

int launch_check(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
                 cloche_error *error)
{
        scoped(sandbox_free_pointer) struct sandbox *sandbox = NULL;

        return launch_plan(&(struct sandbox_start){ spec, secrets, options, .arena = NULL }, &sandbox, error);
}

int launch(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
           cloche_worker **launched, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct sandbox_start start = { spec, secrets, options, &arena, .will_run = true };
        scoped(sandbox_free_pointer) struct sandbox *sandbox = NULL;
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        cloche_error failure;

        TRY(launch_plan(&start, &sandbox, error));
        TRY(worker_create(stream_wishes_of(spec, options->protocol), &worker, error));
        worker_own_sandbox(worker, take(sandbox));
        worker->streams.wishes.file = worker->plan->input_file.opened;
        if (spec->record || spec->keep_record)
                TRY(record_begin(worker, spec->record, options->digests, error));
        if (spec->fork.before_start)
                spec->fork.before_start();

        bool started = start_both(worker, &start, &failure) == 0;
        TRY(sandbox_build_matcher(worker->sandbox, &start, error));
        worker->matcher = worker->sandbox->matcher;
        if (worker->record.document)
                prepare_circumstances();
        TRY(worker_begin(worker, started ? NULL : &failure, error));
        streams_notice(&worker->streams, backend_notice(spec->backend, worker->sandbox->backend));
        *launched = take(worker);
        return 0;
}

int cloche_spawn(const cloche_spec *spec, const cloche_secrets *secrets, cloche_worker **worker,
                 cloche_error *error)
{
        return launch(spec, secrets, &(struct launch_options){ 0 }, worker, error);
}

int cloche_pool_spawn(cloche_pool *pool, const cloche_spec *spec, const cloche_secrets *secrets,
                      cloche_worker **worker, cloche_error *error)
{
        return launch(spec, secrets, &(struct launch_options){ .pool = pool }, worker, error);
}
