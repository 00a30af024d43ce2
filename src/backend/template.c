#include "backend/template.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "backend/mender/mender.h"
#include "backend/native.h"
#include "backend/renew.h"
#include "base/process.h"
#include "supervisor/confine.h"
#include "supervisor/start.h"
#include "supervisor/supervisor.h"

/* All that a worker without capabilities can leave in a network namespace shows in one of these: sockets,
 * counters, and flow labels that outlast their sockets. A socket in TIME_WAIT has moved the counters. */
static const struct {
        const char *path;
        bool first_line; /* the later ones hold figures of the whole host */
} traces[] = {
        { "/proc/self/net/sockstat", true },
        { "/proc/self/net/snmp", false },
        { "/proc/self/net/snmp6", false },
        { "/proc/self/net/ip6_flowlabel", false },
};

enum {
        TRACES_SIZE = 16 * 1024,
};

struct network_traces {
        int files[COUNT(traces)]; /* -1 for one that the kernel lacks */
        char untouched[TRACES_SIZE];
        size_t size;
};

/* Returns the size, or 0 if something could not be read. */
static size_t read_traces(const struct network_traces *network, char text[TRACES_SIZE])
{
        size_t used = 0;

        for (size_t i = 0; i < COUNT(traces); i++) {
                ssize_t size = network->files[i] < 0
                                       ? 0
                                       : pread(network->files[i], text + used, TRACES_SIZE - used, 0);
                const char *line_end =
                        size > 0 && traces[i].first_line ? memchr(text + used, '\n', (size_t)size) : NULL;

                if (size < 0)
                        return 0;
                used = line_end ? (size_t)(line_end - text) : used + (size_t)size;
        }
        return used;
}

static int note_untouched_network(struct network_traces *network, cloche_error *error)
{
        for (size_t i = 0; i < COUNT(traces); i++) {
                close_fd(&network->files[i]);
                if ((network->files[i] = open(traces[i].path, O_RDONLY | O_CLOEXEC)) < 0 && errno != ENOENT)
                        return fail_errno(error, "cannot read %s", traces[i].path);
        }
        network->size = read_traces(network, network->untouched);
        return 0;
}

static int leave_touched_network(struct order *order, struct network_traces *network, cloche_error *error)
{
        char text[TRACES_SIZE];
        size_t size = read_traces(network, text);

        if (size && size == network->size && memcmp(text, network->untouched, size) == 0)
                return 0;
        TRY(leave_network(&order->supervisor, error));
        return note_untouched_network(network, error);
}

/* The owner is told of a failure on the channel of the next order, since that is where it listens. */
static void receive_order(const struct order *original, struct message *message,
                          struct supervisor_order *order)
{
        if (channel_receive(original->supervisor.channel, CHANNEL_WAIT, message, NULL) < 0 ||
            message_read(message, describe_supervisor_order, order, NULL) < 0)
                _exit(CLOCHE_STATUS_FAILED);
}

static int prepare_copy(struct order *original, int user_namespace, cloche_error *error)
{
        if (setsid() < 0)
                return fail_errno(error, "cannot detach the supervisor");
        TRY(renew_view(original, error));
        TRY(native_confine(original, user_namespace, error));
        return prepare_sandbox(&original->supervisor, error);
}

static _Noreturn void become_copy(struct order *original, int user_namespace, struct network_traces *network)
{
        struct supervisor_order order = { 0 };
        struct message message = { 0 };
        cloche_error error;

        for (size_t i = 0; i < COUNT(traces); i++)
                close_fd(&network->files[i]);
        int result = prepare_copy(original, user_namespace, &error);
        receive_order(original, &message, &order);
        if (result < 0 || mender_begin(&order, &error) < 0)
                report_failure(order.channel, &error);
        close(original->supervisor.channel);
        order.owner = original->supervisor.owner;
        order.backend = original->supervisor.backend;
        order.owns_user = original->supervisor.owns_user;
        order.shares_user_with_template = original->account.route != ROUTE_PRIVILEGED;
        order.view = original->mounts;
        order.private_in_memory = !original->private_on_disk;
        supervise(&order);
        _exit(0);
}

/* Returns 1 if another copy is wanted. */
static int serve_one(struct order *order, int user_namespace, struct network_traces *network,
                     cloche_error *error)
{
        struct pollfd events[] = { { .fd = -1, .events = POLLIN },
                                   { .fd = order->supervisor.owner, .events = POLLIN },
                                   { .fd = order->supervisor.channel, .events = POLLRDHUP } };
        pid_t pid = process_clone(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC, &events[0].fd);

        if (pid == 0)
                become_copy(order, user_namespace, network);
        if (pid < 0)
                return fail_in_namespaces(error, "cannot create the sandbox's namespaces");
        if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0)
                return fail_errno(error, "cannot watch the worker");
        if (events[1].revents || events[2].revents)
                return 0;
        /* Once the first process of a PID namespace can be reaped, all the others are gone. */
        process_reap(&events[0].fd);
        if (!order->supervisor.host_network)
                TRY(leave_touched_network(order, network, error));
        return 1;
}

void describe_template_handles(struct wire *wire, void *object)
{
        struct template_handles *handles = object;

        wire_descriptor(wire, &handles->root);
        wire_descriptor(wire, &handles->cgroup);
}

static int announce_template(struct supervisor_order *order, cloche_error *error)
{
        scoped_fd int root = open("/", O_PATH | O_CLOEXEC), cgroup = take_fd(&order->cgroup);

        if (root < 0)
                return fail_errno(error, "cannot open the sandbox's root");
        return channel_write(order->channel, MESSAGE_READY, describe_template_handles,
                             &(struct template_handles){ root, cgroup }, error);
}

static int prepare_template(struct order *order, struct network_traces *network, cloche_error *error)
{
        memset(network->files, -1, sizeof network->files);
        if (empty_bounding_set() < 0)
                return fail_errno(error, "cannot give up privileges");
        if (!order->supervisor.host_network)
                TRY(note_untouched_network(network, error));
        return announce_template(&order->supervisor, error);
}

void template_serve(struct order *order, int user_namespace)
{
        static struct network_traces network;
        struct supervisor_order next = { 0 };
        cloche_error error;
        int state;

        if (prepare_template(order, &network, &error) < 0)
                report_failure(order->supervisor.channel, &error);
        while ((state = serve_one(order, user_namespace, &network, &error)) > 0)
                continue;
        if (state == 0)
                _exit(0);
        receive_order(order, &(struct message){ 0 }, &next);
        report_failure(next.channel, &error);
}
