#include "supervisor/protocol.h"

static void describe_command_settings(struct wire *wire, struct command_order *order)
{
        wire_strings(wire, &order->arguments);
        wire_strings(wire, &order->environment);
        wire_value(wire, &order->program_word);
        wire_string(wire, &order->working_directory);
        wire_strings(wire, &order->directories);
        wire_value(wire, &order->terminal);
        wire_value(wire, &order->announces_start);
        wire_value(wire, &order->is_unmeasured);
        wire_value(wire, &order->timeout);
        wire_value(wire, &order->has_record);
}

static void describe_command_descriptors(struct wire *wire, struct command_order *order)
{
        for (int i = 0; i < WORKER_FD_COUNT; i++)
                wire_descriptor(wire, &order->fds[i]);
        wire_descriptor(wire, &order->channel);
}

void describe_command_order(struct wire *wire, void *command_order)
{
        describe_command_settings(wire, command_order);
        describe_command_descriptors(wire, command_order);
}

void describe_supervisor_descriptors(struct wire *wire, void *supervisor_order)
{
        struct supervisor_order *order = supervisor_order;

        describe_command_descriptors(wire, &order->command);
        wire_descriptor(wire, &order->channel);
        wire_descriptor(wire, &order->owner);
        wire_descriptor(wire, &order->relay);
        wire_descriptor(wire, &order->stage_lock);
        wire_descriptor(wire, &order->cgroup);
        wire_descriptor(wire, &order->cgroup_processes);
        if (order->broker.has_sightings)
                wire_descriptor(wire, &order->broker.sightings);
        if (order->broker.has_lookout)
                wire_descriptor(wire, &order->broker.lookout);
}

static void describe_files(struct wire *wire, private_file_list *files)
{
        wire_list(wire, files);
        list_each (file, files) {
                wire_string(wire, &file->path);
                wire_string(wire, &file->content);
        }
}

void describe_supervisor_order(struct wire *wire, void *supervisor_order)
{
        struct supervisor_order *order = supervisor_order;

        wire_string(wire, &order->private_directory);
        wire_strings(wire, &order->directories);
        describe_files(wire, &order->secret_files);
        describe_files(wire, &order->seeds);
        wire_string(wire, &order->state);
        wire_string(wire, &order->killer);
        wire_value(wire, &order->umask);
        wire_value(wire, &order->is_recorded);
        wire_value(wire, &order->sandboxed);
        wire_value(wire, &order->host_network);
        network_setup_describe(wire, &order->network);
        wire_value(wire, &order->listens);
        describe_broker_order(wire, &order->broker);
        wire_value(wire, &order->grace);
        wire_value(wire, &order->limits);
        wire_string(wire, &order->cpus);
        wire_value(wire, &order->rlimits);
        wire_value(wire, &order->lasting);
        describe_command_settings(wire, &order->command);
        wire_value(wire, &order->backend);
        wire_value(wire, &order->in_cgroup);
        wire_value(wire, &order->owns_user);
        describe_supervisor_descriptors(wire, order);
}

static void wipe(const char *text)
{
        if (text && *text)
                explicit_bzero((char *)text, strlen(text));
}

void command_order_forget(struct command_order *order)
{
        list_each (variable, &order->environment)
                wipe(*variable);
        for (int i = 0; i < WORKER_FD_COUNT; i++) {
                /* An order that was inherited may name one descriptor several times. */
                for (int later = i + 1; later < WORKER_FD_COUNT; later++)
                        if (order->fds[later] == order->fds[i])
                                order->fds[later] = -1;
                close_fd(&order->fds[i]);
        }
}

void supervisor_order_forget(struct supervisor_order *order)
{
        command_order_forget(&order->command);
        list_each (file, &order->secret_files)
                wipe(file->content);
        if (!order->network.publishes)
                close_fd(&order->relay);
}

void report_failure(int channel, const cloche_error *error)
{
        channel_send(channel, MESSAGE_FAILED, error, sizeof *error, CHANNEL_WAIT);
        _exit(CLOCHE_STATUS_FAILED);
}
