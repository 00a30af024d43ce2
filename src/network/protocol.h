/* What passes between cloche-relay, the library that starts it, and the sandbox's supervisor. */
#pragma once

#include <stdatomic.h>

#include "base/channel.h"
#include "network/network.h"

enum helper_fd {
        /* The helper ends when the caller's side closes. */
        HELPER_CALLER_FD = 3,
        HELPER_SANDBOX_FD,
        /* A struct tally to map. Being shared, it costs a request no message and survives a crash. */
        HELPER_TALLY_FD,
        HELPER_FD_COUNT,
};

enum helper_message {
        /* From the caller. */
        HELPER_SETTINGS, /* struct helper_settings; always the first */
        HELPER_FINISH,
        /* To the caller. */
        HELPER_NOTICE,   /* a line */
        HELPER_FINISHED, /* a line about what was lost, or nothing */
        /* From the caller or the supervisor. */
        HELPER_DOOR, /* struct open_door */
        /* From the supervisor. */
        HELPER_TRUST,   /* struct trust_files */
        HELPER_SOCKETS, /* struct inner_sockets */
        /* To the supervisor. */
        HELPER_WATCH,         /* an epoll, in which the caller wants to see the doors */
        HELPER_TIMER,         /* a timerfd, at whose expiry the caller starts the helper */
        HELPER_TRUST_WRITTEN, /* only if it is awaited */
        HELPER_WANTS_SOCKETS,
};

struct helper_settings {
        struct network_options options;
        string_list secrets;   /* the values; one for each relay, in their order */
        string_list variables; /* NAME=VALUE, of the caller's proxy, certificate and agent settings */
};

struct open_door {
        struct door door;
        int fd;
};

/* For the helper to fill. */
struct trust_files {
        int roots, authority, key_store;
        int own_roots; /* to read: those that the sandbox shows, or -1 */
        bool awaited;
};

/* New ones of the sandbox's namespace, with which the helper connects to a published port. Each may be -1. */
struct inner_sockets {
        int ipv4, ipv6;
};

void describe_inner_sockets(struct wire *wire, void *sockets);
void describe_helper_settings(struct wire *wire, void *settings);
void describe_open_door(struct wire *wire, void *door);
void describe_trust_files(struct wire *wire, void *files);

/* Has `watch` report when the door has something to take, and sends it. Keeps the sender's copy open. */
int hand_over_door(int channel, int watch, struct open_door door, cloche_error *error);

/* Hands over DOOR_OBITUARIES for this network namespace, if the kernel has socket diagnostics. */
int open_obituaries(int channel, cloche_error *error);

/* For a message that is one descriptor. */
int receive_descriptor(int channel, int *fd, cloche_error *error);

/* Gives 0, or -1 with errno set. `delay` is less than a second. */
int set_start_timer(int timer, uint64_t delay);

/* The bundle of root certificates of the system that this process sees, or -1. */
int open_system_roots(void);

enum {
        TALLY_ROWS = 256,
};

struct tally_row {
        uint64_t count;
        uint64_t told_in; /* the round of its last notice */
        char kind[8];
        char name[368];
};

struct tally_table {
        _Atomic uint64_t size; /* raised once the new row is whole */
        uint64_t unlisted;     /* what found no free row */
        struct tally_row rows[TALLY_ROWS];
};

struct tally {
        /* Set before the helper takes anything from a door, and until it has nothing left to deliver or to
         * say.
         */
        atomic_bool busy;
        _Atomic uint64_t round; /* a notice is given once in each */
        /* Apart, so that a flood of refusals hides nothing that was used. */
        struct tally_table used, refused;
};
