#include "launch/sandbox.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "backend/backend.h"
#include "backend/private.h"
#include "base/process.h"
#include "launch/binding.h"
#include "launch/staging.h"
#include "launch/state.h"
#include "secret/secrets.h"

static int place_private_directory(struct sandbox *sandbox, const struct sandbox_start *start,
                                   cloche_error *error)
{
        const bool has_view = !backend_at(sandbox->backend)->lacks_namespaces;
        const char *root = start->spec->private_root;

        if (root || !has_view)
                TRY(private_choose(&sandbox->arena, root, start->will_run ? &sandbox->trace : NULL,
                                   &sandbox->plan.host_mounts, &sandbox->private_on_disk, error));
        sandbox->private_directory = has_view ? SANDBOX_PRIVATE_DIRECTORY : sandbox->private_on_disk;
        return arena_check(&sandbox->arena, 0, error);
}

static int choose_backend(struct sandbox *sandbox, const cloche_spec *spec, cloche_error *error)
{
        const struct backend *backend =
                backend_at(sandbox->backend = backend_choose(spec->backend, &sandbox->plan));

        return backend->check_plan ? backend->check_plan(spec, &sandbox->plan, error) : 0;
}

int sandbox_plan(const struct sandbox_start *start, struct sandbox **planned, cloche_error *error)
{
        struct sandbox *sandbox = *planned = malloc(sizeof *sandbox);

        if (!sandbox)
                return fail_memory(error);
        *sandbox = (struct sandbox){ .trace = NO_TRACE,
                                     .stage = NO_STAGE,
                                     .link = NO_LINK,
                                     .events.epoll = -1,
                                     .process = -1,
                                     .sightings = -1 };
        if (start->will_run)
                TRY(trace_open(&sandbox->trace, error));

        const char *mount_table = pool_mount_table(start->options->pool, &sandbox->arena);
        TRY(arena_check(&sandbox->arena, 0, error));
        if (prepare_traced_plan(start->spec, start->secrets, start->will_run ? &sandbox->trace : NULL,
                                mount_table, &sandbox->image, &sandbox->plan, error) < 0 ||
            check_secrets(&sandbox->plan, start->secrets, start->options->shared_secrets, error) < 0 ||
            choose_backend(sandbox, start->spec, error) < 0 ||
            prepare_engine(start->spec, start->secrets, &sandbox->image, &sandbox->plan, &sandbox->arena,
                           &sandbox->engine, error) < 0)
                return fail_redacted(start->secrets, error);
        if (start->spec->is_watched && !sandbox->plan.profile->sandboxed)
                return fail(error, "the trusted profile has no sandbox, and so denies nothing to explain");
        return place_private_directory(sandbox, start, error);
}

/* A filter cannot tell a folder from a file, or either from a missing one. The broker can, at a small cost to
 * the launch. Under --pids it must also keep threads in reserve, so there it waits for a sure need. */
static bool judges_modes_and_owners(const struct plan *plan)
{
        bool changes_folders = false;

        list_each (rule, &plan->access.rules)
                changes_folders |= rule->granted && rule->writable && rule->directory;
        return plan->access.shows_set_group_id || (changes_folders && !plan->limits[LIMIT_PIDS]);
}

static void choose_call_rules(const struct sandbox *sandbox, struct broker_order *broker)
{
        const struct plan *plan = &sandbox->plan;

        broker->uid = sandbox->account.inner_uid;
        broker->gid = sandbox->account.inner_gid;
        if (!plan->profile->sandboxed)
                return;
        broker->sets |= broker->uid == 0 ? RULES_ROOTS_OWNERS : RULES_OWNERS;
        if (judges_modes_and_owners(plan))
                broker->sets |= RULES_MODES_AND_OWNERS;
        if (plan->allows_perf)
                broker->sets |= RULES_PERF;
        if ((broker->memory = plan->limits[LIMIT_MEMORY]) != UNLIMITED)
                broker->sets |= RULES_MEMORY;
        if (plan->as_root)
                broker->sets |= RULES_AS_ROOT;
        if (plan->stage.name || plan->image.writable)
                broker->sets |= RULES_LAYER;
}

static int order_watching(struct sandbox *sandbox, struct broker_order *broker, cloche_error *error)
{
        const struct plan *plan = &sandbox->plan;

        if ((sandbox->sightings = memfd_create("cloche-sightings", MFD_CLOEXEC)) < 0 ||
            fcntl(sandbox->sightings, F_SETFL, O_APPEND) < 0)
                return fail_errno(error, "cannot watch the worker");
        broker->sets |= RULES_EXPLAIN;
        broker->lacks_name_server = !plan->host_network && !plan->network.setup.resolves;
        broker->has_sightings = true;
        broker->sightings = sandbox->sightings;
        return 0;
}

static int write_order(const struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                       cloche_error *error)
{
        const struct plan *plan = &sandbox->plan;
        struct supervisor_order *supervisor = &order->supervisor;

        supervisor->backend = sandbox->backend;
        supervisor->private_directory = sandbox->private_directory;
        supervisor->directories = plan->directories;
        supervisor->seeds = plan->seeds;
        supervisor->state = plan_state_in_place(plan, sandbox->private_directory);
        supervisor->killer = plan->exec.killer;
        supervisor->umask = plan->umask;
        supervisor->is_recorded = start->spec->record != NULL;
        supervisor->sandboxed = plan->profile->sandboxed;
        supervisor->host_network = plan->host_network;
        supervisor->network = plan->network.setup;
        supervisor->grace = plan->grace;
        supervisor->cpus = plan->cpus;
        memcpy(supervisor->limits, plan->limits, sizeof plan->limits);
        supervisor->limits[LIMIT_OUTPUT] = UNLIMITED;
        supervisor->rlimits = plan->rlimits;
        choose_call_rules(sandbox, &supervisor->broker);
        write_secret_files(plan, start->secrets, start->arena, supervisor);

        order->account = sandbox->account;
        order->image = plan->image;
        order->private_on_disk = sandbox->private_on_disk;
        order->engine = sandbox->engine;
        if (backend_at(sandbox->backend)->complete)
                backend_at(sandbox->backend)->complete(plan, order);
        return arena_check(start->arena, 0, error);
}

/* In the forked copy, whose /proc/1/cmdline the worker can read. The order has its own copies of what it
 * delivers. */
static void forget_caller(void *context)
{
        const struct sandbox_start *start = context;
        char *text = (char *)start->spec->fork.process_text.data;
        size_t size = start->spec->fork.process_text.size;

        explicit_bzero(text, size);
        if (size > sizeof "cloche-supervisor")
                stpcpy(text, "cloche-supervisor");
        environ = NULL;
        cloche_secrets_free((cloche_secrets *)start->secrets);
        matcher_free((struct matcher *)start->options->matcher);
}

static int start_supervisor(struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                            cloche_error *error)
{
        scoped_fd int owner = -1;

        if (start->options->pool && (sandbox->borrowed = pool_dispatch(start->options->pool, order)))
                return 0;
        if ((order->supervisor.owner = owner = pidfd_open(getpid(), 0)) < 0)
                return fail_errno(error, "cannot tie the worker to this process with pidfd_open");
        if (start->spec->fork.process_text.data && backend_should_fork(start->spec->fork.process_text.size))
                return backend_fork(order, (struct forgetting){ forget_caller, (void *)start },
                                    &sandbox->process, error);
        return backend_spawn(order, sandbox->link.channel, &sandbox->process, error);
}

int sandbox_start(struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                  cloche_error *error)
{
        struct supervisor_order *supervisor = &order->supervisor;
        const struct backend *backend = backend_at(sandbox->backend);
        const struct network *network = &sandbox->plan.network;
        scoped_fd int channel = -1, relay = -1, lookout = -1;

        TRY(account_choose(&sandbox->plan.user, !backend->lacks_namespaces, sandbox->plan.as_root,
                           &sandbox->account, error));
        TRY(account_give_streams(&sandbox->account, supervisor->command.fds, WORKER_FD_COUNT, error));
        TRY(state_provide(&sandbox->plan, &sandbox->account, error));
        TRY(write_order(sandbox, start, order, error));
        const int result = lookout_new(&sandbox->plan, backend->lacks_namespaces, &supervisor->broker,
                                       &sandbox->lookout, error);
        lookout = supervisor->broker.has_lookout ? supervisor->broker.lookout : -1;
        TRY(result);
        if (start->spec->is_watched)
                TRY(order_watching(sandbox, &supervisor->broker, error));
        TRY(staging_begin(sandbox, start, order, error));
        if (network->setup.needed)
                TRY(network_start(network, start->secrets, &sandbox->network, &relay, error));
        /* A library's host may wait for the worker's connection before it polls. */
        if (sandbox->network && (supervisor->lasting || !start->spec->fork.process_text.data))
                TRY(network_wake(sandbox->network, error));
        TRY(channel_open(&sandbox->link.channel, &channel, error));
        supervisor->channel = channel;
        supervisor->relay = relay;
        supervisor->owner = supervisor->cgroup = supervisor->cgroup_processes = -1;
        TRY(start_supervisor(sandbox, start, order, error));
        /* In a stage it waits for the overlay. */
        return sandbox->plan.stage.name ? 0
                                        : lookout_start(sandbox->lookout, NULL, sandbox->link.channel, error);
}

int sandbox_build_matcher(struct sandbox *sandbox, const struct sandbox_start *start, cloche_error *error)
{
        struct matcher_sources sources = secrets_to_hide(&sandbox->plan, start->secrets);

        sources.in_host_names |= start->spec->is_watched;
        sandbox->matcher = start->options->matcher;
        if (!sandbox->matcher || sources.guessed.count || sources.in_host_names) {
                TRY(matcher_of(sources, &sandbox->own_matcher, error));
                sandbox->matcher = sandbox->own_matcher;
        }
        sandbox->has_matcher = true;
        return 0;
}

int sandbox_watch(struct sandbox *sandbox, struct events events, cloche_error *error)
{
        sandbox->events = events;
        sandbox->process_ended = sandbox->process < 0;
        if ((sandbox->process >= 0 &&
             events_watch(events, sandbox->process, EPOLLIN, SANDBOX_EVENT_PROCESS) < 0) ||
            (sandbox->network &&
             events_watch(events, network_fd(sandbox->network), EPOLLIN, SANDBOX_EVENT_NETWORK) < 0))
                return fail_errno(error, "cannot watch the worker");
        return 0;
}

static void forget_network(struct sandbox *sandbox)
{
        if (sandbox->network && !sandbox->network_ended)
                events_forget(sandbox->events, network_fd(sandbox->network));
        sandbox->network_ended = true;
}

static int read_network(struct sandbox *sandbox, cloche_error *error)
{
        int state = network_read(sandbox->network, sandbox->notice, sandbox->notice_context, error);

        if (state)
                forget_network(sandbox);
        return state;
}

int sandbox_handle(struct sandbox *sandbox, uint32_t event, cloche_error *error)
{
        if (event == SANDBOX_EVENT_NETWORK)
                return read_network(sandbox, error);
        events_forget(sandbox->events, sandbox->process);
        sandbox->process_ended = true;
        while (link_hear(&sandbox->link))
                continue;
        return 0;
}

int sandbox_has_ended(struct sandbox *sandbox, bool cut_short, cloche_error *error)
{
        if (!sandbox->process_ended || !link_has_ended(&sandbox->link))
                return 0;
        if (!sandbox->network || sandbox->network_ended)
                return 1;
        network_finish(sandbox->network);
        int state = read_network(sandbox, error);
        return cut_short ? 1 : state;
}

static void stop_lookout(struct sandbox *sandbox)
{
        struct link *link = &sandbox->link;
        cloche_error error;

        if (lookout_stop(sandbox->lookout, &error) < 0 && !link->failure.status) {
                link->failure = error;
                link->has_failure = true;
        }
}

void sandbox_end(struct sandbox *sandbox)
{
        bool had_process = sandbox->process >= 0;

        link_cut(&sandbox->link);
        pool_give_back(take(sandbox->borrowed));
        if (!sandbox->process_ended)
                events_forget(sandbox->events, sandbox->process);
        int status = process_reap(&sandbox->process);
        /* The keeper may have a failure to add. */
        while (!sandbox->process_ended && link_hear(&sandbox->link))
                continue;
        sandbox->process_ended = true;
        forget_network(sandbox);
        stop_lookout(sandbox);
        trace_erase(&sandbox->trace);
        /* In case the keeper was killed. */
        if (sandbox->private_on_disk && had_process && status != 0)
                private_remove_path(sandbox->private_on_disk);
        staging_seal(sandbox);
}

void sandbox_free(struct sandbox *sandbox)
{
        if (!sandbox)
                return;
        lookout_free(sandbox->lookout);
        if (sandbox->private_on_disk)
                private_abandon(sandbox->private_on_disk);
        close_fd(&sandbox->trace.file);
        network_free(sandbox->network);
        link_release(&sandbox->link);
        close_fd(&sandbox->sightings);
        matcher_free(sandbox->own_matcher);
        plan_release(&sandbox->plan);
        held_image_release(&sandbox->image);
        arena_release(&sandbox->arena);
        free(sandbox);
}
