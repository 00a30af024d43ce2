/* A sandbox that lasts, and the commands that are started in it later.
 *
 * Its life is a worker without a program: that owns the sandbox, is polled, is cancelled and has a result
 * like any other. */
#include "launch/lasting.h"

#include "launch/binding.h"
#include "launch/staging.h"
#include "plan/resolve.h"

static int copy_secrets(const cloche_secrets *secrets, cloche_secrets **copy, cloche_error *error)
{
        if (!(*copy = cloche_secrets_new()))
                return fail_memory(error);
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++) {
                const struct secret *secret = secrets_at(secrets, i);

                TRY(cloche_secrets_bind(*copy, secret->name, secret->value.data, secret->value.size, error));
        }
        return 0;
}

static int check_settings(const cloche_spec *spec, cloche_error *error)
{
        if (spec->program)
                return fail(error, "a sandbox starts without a program; run commands in it afterwards");
        if (spec->record || spec->keep_record || spec->terminal != TERMINAL_AUTO)
                return fail(error, "a record and a terminal belong to a command, and not to its sandbox");
        return 0;
}

static int await_ready(cloche_worker *life, cloche_error *error)
{
        while (life->link->root < 0) {
                int state = worker_step(life, -1, error);

                TRY(state);
                /* The lost message may be the one that says it is ready. */
                if (life->link->closed && life->link->has_failure)
                        return fail_with(error, &life->link->failure);
                if (state && life->link->root < 0)
                        return fail_as(error, CLOCHE_ERROR_CANCELLED,
                                       "the sandbox ended before it was ready");
        }
        return 0;
}

int lasting_start(const cloche_spec *spec, const cloche_secrets *secrets,
                  const struct launch_options *options, cloche_sandbox **started, cloche_error *error)
{
        TRY(check_settings(spec, error));

        scoped(cloche_sandbox_free_pointer) cloche_sandbox *lasting = calloc(1, sizeof *lasting);
        if (!lasting)
                return fail_memory(error);
        lasting->holders = 1;

        /* The copy only borrows from the caller's spec. */
        cloche_spec of_sandbox = *spec;
        of_sandbox.is_lasting = true;
        of_sandbox.terminal = TERMINAL_OFF;
        TRY(launch(&of_sandbox, secrets, options, &lasting->life, error));
        /* The secrets are copied only now, so that a forked supervisor never has the copy. */
        TRY(copy_secrets(secrets, &lasting->secrets, error));
        TRY(await_ready(lasting->life, error));
        *started = take(lasting);
        return 0;
}

int cloche_sandbox_start(const cloche_spec *spec, const cloche_secrets *secrets, cloche_sandbox **sandbox,
                         cloche_error *error)
{
        return lasting_start(spec, secrets, &(struct launch_options){ 0 }, sandbox, error);
}

static void lasting_let_go(cloche_sandbox *lasting)
{
        if (--lasting->holders)
                return;
        cloche_worker_free(lasting->life);
        cloche_secrets_free(lasting->secrets);
        free(lasting);
}

void cloche_sandbox_free(cloche_sandbox *sandbox)
{
        if (!sandbox)
                return;
        /* The sandbox ends now and not with its last command's handle, or the stage would stay locked until
         * then. */
        if (sandbox->life)
                worker_end_now(sandbox->life);
        lasting_let_go(sandbox);
}

int cloche_sandbox_fd(const cloche_sandbox *sandbox)
{
        return cloche_worker_fd(sandbox->life);
}

int cloche_sandbox_poll(cloche_sandbox *sandbox, int timeout_ms, cloche_error *error)
{
        return cloche_poll(sandbox->life, timeout_ms, error);
}

void cloche_sandbox_stop(const cloche_sandbox *sandbox)
{
        cloche_cancel(sandbox->life);
}

const cloche_result *cloche_sandbox_result(const cloche_sandbox *sandbox)
{
        return cloche_worker_result(sandbox->life);
}

/* A command that went down with its sandbox has the sandbox's failure. */
static int explain_end(void *context, struct message *message, cloche_error *error)
{
        const struct tenant *tenant = context;
        const struct link *life = tenant->lasting->life->link;
        scoped_message struct message next = { 0 };

        if (message || tenant->link.has_outcome)
                return 0;
        TRY(link_check(life, error));
        /* The command came too late for a sandbox that was ending in order. */
        const bool has_ended =
                life->has_outcome || (channel_receive(life->channel, CHANNEL_PEEK, &next, NULL) == 0 &&
                                      next.type == MESSAGE_ENDED);
        return has_ended ? fail_as(error, CLOCHE_ERROR_SYSTEM, "the sandbox has ended") : 0;
}

static int plan_tenant(cloche_worker *worker, const cloche_sandbox *lasting, const cloche_spec *command,
                       cloche_error *error)
{
        struct tenant *tenant = worker->tenant = malloc(sizeof *tenant);
        const cloche_worker *life = lasting->life;

        if (!tenant)
                return fail_memory(error);
        *tenant = (struct tenant){ .lasting = (cloche_sandbox *)lasting, .link = NO_LINK };
        tenant->link.hear_other = explain_end;
        tenant->link.context = tenant;
        tenant->lasting->holders++;
        worker->sandbox = life->sandbox;
        worker->plan = &tenant->plan;
        worker->link = &tenant->link;
        worker->matcher = life->matcher;
        if (plan_command(life->plan, command, &tenant->plan, error) < 0 ||
            check_secrets(&tenant->plan, lasting->secrets, true, error) < 0 ||
            (command->record && record_check_path(command->record, error) < 0)) {
                if (error)
                        redact_error(life->matcher, error);
                return -1;
        }
        if (tenant->plan.hidden_imports.count == life->plan->hidden_imports.count)
                return 0;
        const struct matcher_sources sources = secrets_to_hide(&tenant->plan, lasting->secrets);
        TRY(staging_add_secrets(life->sandbox, sources, error));
        TRY(matcher_of(sources, &tenant->matcher, error));
        worker->matcher = tenant->matcher;
        return 0;
}

int lasting_send_command(cloche_worker *worker, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct sandbox *sandbox = worker->sandbox;
        struct command_order order;
        scoped_fd int far_end = -1;

        write_command(worker, worker->tenant->lasting->secrets, &arena, &order);
        TRY(arena_check(&arena, 0, error));
        TRY(account_give_streams(&sandbox->account, order.fds, WORKER_FD_COUNT, error));
        TRY(channel_open(&worker->link->channel, &far_end, error));
        order.directories = worker->plan->directories;
        order.announces_start = worker->tenant->is_detached;
        order.is_unmeasured = worker->tenant->is_detached && !worker->record.document;
        order.channel = far_end;
        if (channel_write(sandbox->link.channel, MESSAGE_COMMAND, describe_command_order, &order, error) == 0)
                return 0;
        return errno == EPIPE || errno == ECONNRESET
                       ? fail_as(error, CLOCHE_ERROR_SYSTEM, "the sandbox has ended")
                       : -1;
}

int lasting_plan_command(const cloche_sandbox *lasting, const cloche_spec *command,
                         struct stream_wishes wishes, struct digest_cache *digests, cloche_worker **planned,
                         cloche_error *error)
{
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;

        TRY(worker_create(wishes, &worker, error));
        TRY(plan_tenant(worker, lasting, command, error));
        if (command->record || command->keep_record)
                TRY(record_begin(worker, command->record, digests, error));
        *planned = take(worker);
        return 0;
}

int cloche_sandbox_exec(const cloche_sandbox *sandbox, const cloche_spec *command, cloche_worker **started,
                        cloche_error *error)
{
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        struct stream_wishes wishes = stream_wishes_of(command, false);
        cloche_error failure;

        wishes.sandbox_root = &sandbox->life->link->root;
        TRY(lasting_plan_command(sandbox, command, wishes, NULL, &worker, error));
        bool sent =
                streams_open(&worker->streams, &failure) == 0 && lasting_send_command(worker, &failure) == 0;
        TRY(worker_begin(worker, sent ? NULL : &failure, error));
        *started = take(worker);
        return 0;
}

void tenant_leave_output(cloche_worker *worker)
{
        for (size_t i = 0; i < COUNT(worker->streams.outputs.each); i++) {
                scoped_fd int source = outputs_take_source(&worker->streams.outputs, i);

                if (source >= 0)
                        channel_write(worker->sandbox->link.channel, MESSAGE_DRAIN, describe_descriptor,
                                      &source, NULL);
        }
}

void tenant_free(struct tenant *tenant)
{
        link_release(&tenant->link);
        matcher_free(tenant->matcher);
        plan_release(&tenant->plan);
        lasting_let_go(tenant->lasting);
        free(tenant);
}
