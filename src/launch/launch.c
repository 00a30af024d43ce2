/* From a spec to a running supervisor: first every refusal, then everything that has to be acquired. */
#include "launch/worker.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "backend/backend.h"
#include "backend/private.h"
#include "secret/secrets.h"

struct start {
        cloche_worker *worker;
        const cloche_spec *spec;
        const cloche_secrets *secrets;
        const struct launch_options *options;
        int fds[FD_COUNT];   /* for the supervisor */
        int owned[FD_COUNT]; /* those of them that are to be closed once it has them */
        struct arena arena;  /* of the order */
};

static void close_far_ends(struct start *start)
{
        for (int i = 0; i < FD_COUNT; i++)
                close_fd(&start->owned[i]);
        streams_close_far_ends(&start->worker->streams);
}

static void start_release(struct start *start)
{
        close_far_ends(start);
        arena_release(&start->arena);
}

static void hand_over(struct start *start, int place, int fd)
{
        start->fds[place] = start->owned[place] = fd;
}

static int show_terminal(struct start *start, cloche_error *error)
{
        struct plan *plan = &start->worker->plan;
        const struct terminal *terminal = &start->worker->streams.terminal;

        start->fds[FD_TERMINAL] = terminal->keyboard;
        /* The sandbox has its own /dev/pts, and ttyname() looks for the terminal in /dev next. */
        char name[64];
        if (plan->profile->sandboxed && ptsname_r(terminal->master, name, sizeof name) == 0)
                list_add(&plan->arena, &plan->view.mounts,
                         (struct mount){ .kind = MOUNT_DEVICE,
                                         .create = true,
                                         .source = arena_string(&plan->arena, name),
                                         .target = "/dev/console" });
        /* After the identity was taken, which does not depend on where the launch was typed. */
        if (!plan_variable(plan, "TERM"))
                list_add(&plan->arena, &plan->variables,
                         (struct variable){ "TERM", arena_string(&plan->arena, getenv("TERM") ?: "dumb"),
                                            VARIABLE_IMPORTED, false });
        return arena_check(&plan->arena, 0, error);
}

static int open_streams(struct start *start, cloche_error *error)
{
        struct streams *streams = &start->worker->streams;

        TRY(streams_open(streams, error));
        memcpy(start->fds, streams->far_ends, sizeof streams->far_ends);
        return streams_have_terminal(streams) ? show_terminal(start, error) : 0;
}

static int open_channel(struct start *start, cloche_error *error)
{
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
                return fail_errno(error, "cannot make a socket to the supervisor");
        start->worker->channel = ends[0];
        hand_over(start, FD_CHANNEL, ends[1]);
        hand_over(start, FD_CALLER, pidfd_open(getpid(), 0));
        return start->fds[FD_CALLER] < 0
                       ? fail_errno(error, "cannot tie the worker to this process with pidfd_open")
                       : 0;
}

static int start_network(struct start *start, cloche_error *error)
{
        cloche_worker *worker = start->worker;

        if (!worker->plan.network.ports.count)
                return 0;
        TRY(network_start(&worker->plan.network, start->secrets, &worker->network, &start->owned[FD_RELAY],
                          error));
        start->fds[FD_RELAY] = start->owned[FD_RELAY];
        return 0;
}

/* In the forked copy, whose /proc/1/cmdline the worker can read. The order has its own copies of what it
 * delivers. */
static void forget_caller(void *context)
{
        const struct start *start = context;
        char *text = (char *)start->options->process_text.data;
        size_t size = start->options->process_text.size;

        explicit_bzero(text, size);
        if (size > sizeof "cloche-supervisor")
                stpcpy(text, "cloche-supervisor");
        environ = NULL;
        cloche_secrets_free((cloche_secrets *)start->secrets);
        matcher_free((struct matcher *)start->options->matcher);
}

static int start_supervisor(struct start *start, cloche_error *error)
{
        cloche_worker *worker = start->worker;
        struct order order;

        TRY(write_order(worker, start->secrets, start->options->protocol, &start->arena, &order, error));
        order.job.descriptor_limit = start->options->descriptor_limit;
        if (start->options->process_text.data)
                return backend_fork(&order, start->fds, (struct forgetting){ forget_caller, start },
                                    &worker->process, error);
        TRY(backend_spawn(start->fds, &worker->process, error));
        /* First, or a large order would wait for ever on a keeper that has died. */
        close_far_ends(start);
        return wire_send(worker->channel, order_describe, &order, error);
}

static int start_pumps(struct start *start, cloche_error *error)
{
        cloche_worker *worker = start->worker;
        const struct {
                int fd;
                enum event event;
        } watched[] = {
                { worker->channel, EVENT_CHANNEL },
                { worker->process, EVENT_PROCESS },
                { worker->network ? network_fd(worker->network) : -1, EVENT_NETWORK },
        };

        for (size_t i = 0; i < COUNT(watched); i++)
                if (watched[i].fd >= 0 &&
                    events_watch(worker->events, watched[i].fd, EPOLLIN, watched[i].event) < 0)
                        return fail_errno(error, "cannot watch the worker");
        worker->process_ended = worker->process < 0;
        return streams_start_input(&worker->streams, events_from(worker->events, EVENT_STREAMS), error);
}

static int acquire(struct start *start, cloche_error *error)
{
        if (start->worker->plan.program_error.status)
                return fail_with(error, &start->worker->plan.program_error);
        TRY(open_streams(start, error));
        TRY(open_channel(start, error));
        TRY(start_network(start, error));
        return start_supervisor(start, error);
}

static int start_worker(cloche_worker *worker, const cloche_secrets *secrets,
                        const struct launch_options *options, cloche_error *error)
{
        scoped(start_release) struct start start = { worker, worker->plan.spec, secrets, options,
                                                     .arena = { 0 } };
        cloche_error failure;

        memset(start.fds, -1, sizeof start.fds);
        memset(start.owned, -1, sizeof start.owned);
        if ((worker->events.epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
                return fail_errno(error, "cannot watch the worker");

        int result = acquire(&start, &failure);
        close_far_ends(&start);
        /* Only now: it is built while the sandbox is, and a forked supervisor never has it. */
        TRY(build_matcher(worker, secrets, options, error));
        if (streams_start_output(&worker->streams, worker->matcher,
                                 events_from(worker->events, EVENT_STREAMS),
                                 result < 0 ? NULL : &failure) < 0 ||
            result < 0 || start_pumps(&start, &failure) < 0)
                return worker_abort_start(worker, &failure, error);
        return 0;
}

static int place_private_directory(cloche_worker *worker, cloche_error *error)
{
        struct plan *plan = &worker->plan;
        const char *root = plan->spec->private_root, *temporary = getenv("TMPDIR");

        if (!root && !plan->profile->sandboxed)
                root = temporary && *temporary ? temporary : "/tmp";
        if (root)
                TRY(private_name(&plan->arena, root, &worker->private_on_disk, error));
        worker->private_directory =
                plan->profile->sandboxed ? SANDBOX_PRIVATE_DIRECTORY : worker->private_on_disk;
        return arena_check(&plan->arena, 0, error);
}

static int check(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
                 struct plan *plan, cloche_error *error)
{
        if (plan_resolve(spec, secrets, plan, error) < 0 ||
            check_secrets(plan, secrets, options->shared_secrets, error) < 0 ||
            (spec->record && record_check_path(spec->record, error) < 0))
                return fail_redacted(secrets, error);
        return 0;
}

int launch_check(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
                 cloche_error *error)
{
        scoped_plan struct plan plan;

        return check(spec, secrets, options, &plan, error);
}

int launch(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
           cloche_worker **launched, cloche_error *error)
{
        scoped(cloche_worker_free_pointer) cloche_worker *worker =
                worker_new(stream_wishes_of(spec, options->protocol));

        if (!worker)
                return fail_memory(error);
        TRY(check(spec, secrets, options, &worker->plan, error));
        TRY(place_private_directory(worker, error));
        worker->umask = spec->umask;
        if (spec->record || spec->keep_record)
                TRY(record_begin(worker, options->digests, error));

        if (options->before_start)
                options->before_start();
        TRY(start_worker(worker, secrets, options, error));
        streams_notice(&worker->streams, hint_at_start(&worker->plan, &worker->hints));
        worker->plan.spec = NULL;
        *launched = take(worker);
        return 0;
}

int cloche_spawn(const cloche_spec *spec, const cloche_secrets *secrets, cloche_worker **worker,
                 cloche_error *error)
{
        return launch(spec, secrets, &(struct launch_options){ 0 }, worker, error);
}
