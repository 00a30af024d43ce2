#include "network/protocol.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

void network_setup_describe(struct wire *wire, struct network_setup *setup)
{
        wire_value(wire, &setup->needed);
        wire_list(wire, &setup->doors);
        list_each (door, &setup->doors)
                wire_value(wire, door);
        wire_value(wire, &setup->spare_port);
        wire_value(wire, &setup->resolves);
        wire_value(wire, &setup->trusts);
        wire_value(wire, &setup->lends_agent);
        wire_value(wire, &setup->publishes);
}

void describe_helper_settings(struct wire *wire, void *object)
{
        struct helper_settings *settings = object;

        wire_strings(wire, &settings->options.hosts);
        wire_strings(wire, &settings->options.quiet_hosts);
        wire_strings(wire, &settings->options.ports);
        wire_strings(wire, &settings->options.relays);
        wire_strings(wire, &settings->options.injections);
        wire_strings(wire, &settings->options.publications);
        wire_value(wire, &settings->options.ssh_agent);
        wire_strings(wire, &settings->secrets);
        wire_strings(wire, &settings->variables);
}

void describe_open_door(struct wire *wire, void *object)
{
        struct open_door *open = object;

        wire_value(wire, &open->door);
        wire_descriptor(wire, &open->fd);
}

void describe_trust_files(struct wire *wire, void *object)
{
        struct trust_files *files = object;

        wire_descriptor(wire, &files->roots);
        wire_descriptor(wire, &files->authority);
        wire_descriptor(wire, &files->key_store);
        wire_descriptor(wire, &files->own_roots);
        wire_value(wire, &files->awaited);
}

void describe_inner_sockets(struct wire *wire, void *object)
{
        struct inner_sockets *sockets = object;

        wire_descriptor(wire, &sockets->ipv4);
        wire_descriptor(wire, &sockets->ipv6);
}

int hand_over_door(int channel, int watch, struct open_door door, cloche_error *error)
{
        if (watch >= 0 &&
            epoll_ctl(watch, EPOLL_CTL_ADD, door.fd, &(struct epoll_event){ .events = EPOLLIN }) < 0)
                return fail_errno(error, "cannot watch the worker's connections");
        return channel_write(channel, HELPER_DOOR, describe_open_door, &door, error);
}

/* The door is not watched, since an obituary is no reason to start the helper. */
int open_obituaries(int channel, cloche_error *error)
{
        scoped_fd int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
        const struct sockaddr_nl any = { .nl_family = AF_NETLINK };

        if (fd < 0 && (errno == EPROTONOSUPPORT || errno == EAFNOSUPPORT))
                return 0;
        if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof any) < 0)
                return fail_errno(error, "cannot watch the worker's sockets");
        return hand_over_door(channel, -1, (struct open_door){ { .kind = DOOR_OBITUARIES }, fd }, error);
}

int receive_descriptor(int channel, int *fd, cloche_error *error)
{
        scoped_message struct message message = { 0 };

        TRY(channel_receive(channel, CHANNEL_WAIT, &message, error));
        return message_read(&message, describe_descriptor, fd, error);
}

int set_start_timer(int timer, uint64_t delay)
{
        return timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = (long)delay }, NULL);
}

int open_system_roots(void)
{
        static const char *const bundles[] = { SYSTEM_BUNDLES };
        struct stat status;

        for (size_t i = 0; i < COUNT(bundles); i++) {
                scoped_fd int file = open(bundles[i], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

                if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
                        return take_fd(&file);
        }
        return -1;
}
