/* What a keeper gives to a guest: a supervisor that an engine has started. It crosses a socket of their own,
 * so the engine sees no value and holds none of the worker's descriptors. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "backend/order.h"

/* The arguments with which cloche-supervisor is a guest. Its standard input is then the socket, or holds an
 * invitation. */
#define GUEST_OF_BWRAP "--in-bwrap"
#define GUEST_OF_CONTAINER "--in-container"

enum {
        TOKEN_SIZE = 33, /* 128 bits as hex digits, and a NUL */
};

/* Anybody can connect to an abstract socket, or take its name once it is closed. So each side proves that it
 * knows the invitation, which travels only over the client's standard input. */
struct invitation {
        char name[TOKEN_SIZE], guest_proof[TOKEN_SIZE], keeper_proof[TOKEN_SIZE];
};

struct file_id {
        const char *path;
        dev_t device;
        ino_t inode;
};

struct handover {
        struct order order;
        bool engine_built_view; /* if not, the guest builds it */

        /* In a container: where the host's root is, and what the caller found at each mount's source. */
        const char *host_root;
        LIST(struct file_id) sources;

        /* In a container: what a child of the caller would have inherited. */
        LIST(gid_t) groups;
        bool sets_groups;
        struct rlimit resource_limits[RLIM_NLIMITS];
        cpu_set_t processors;
};

void describe_handover(struct wire *wire, void *handover);

/* A guest of bubblewrap's sends these when it greets, so that the keeper can do the steps that need a
 * capability. */
struct foothold {
        int root, view, network; /* a directory, and the mount and network namespaces */
        int supervisor;          /* a pidfd */
};

void describe_foothold(struct wire *wire, void *foothold);
void foothold_release(struct foothold *foothold);

/* These return a socket, or -1 with errno set. Accepting gives EACCES for a stranger. */
int invitation_listen(const struct invitation *invitation);
int invitation_accept(const struct invitation *invitation, int listener, uid_t *guest_uid);
int invitation_follow(const struct invitation *invitation);
