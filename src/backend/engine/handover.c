#include "backend/engine/handover.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"

enum {
        PROOF_PATIENCE_SECONDS = 5,
};

void describe_handover(struct wire *wire, void *object)
{
        struct handover *handover = object;

        describe_order(wire, &handover->order);
        wire_value(wire, &handover->engine_built_view);

        wire_string(wire, &handover->host_root);
        wire_list(wire, &handover->sources);
        list_each (source, &handover->sources) {
                wire_string(wire, &source->path);
                wire_value(wire, &source->device);
                wire_value(wire, &source->inode);
        }

        wire_list(wire, &handover->groups);
        list_each (group, &handover->groups)
                wire_value(wire, group);
        wire_value(wire, &handover->sets_groups);
        wire_value(wire, &handover->resource_limits);
        wire_value(wire, &handover->processors);
}

void describe_foothold(struct wire *wire, void *object)
{
        struct foothold *foothold = object;

        wire_descriptor(wire, &foothold->root);
        wire_descriptor(wire, &foothold->view);
        wire_descriptor(wire, &foothold->network);
        wire_descriptor(wire, &foothold->supervisor);
}

void foothold_release(struct foothold *foothold)
{
        close_fd(&foothold->root);
        close_fd(&foothold->view);
        close_fd(&foothold->network);
        close_fd(&foothold->supervisor);
}

static int open_socket(const struct invitation *invitation, bool listens)
{
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        int size =
                snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cloche-%.32s", invitation->name);
        socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size);
        scoped_fd int end = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

        TRY(end);
        if (listens ? bind(end, (struct sockaddr *)&address, length) < 0 || listen(end, SOMAXCONN) < 0
                    : connect(end, (struct sockaddr *)&address, length) < 0)
                return -1;
        return take_fd(&end);
}

static int expect_proof(int socket, const char *proof)
{
        char given[TOKEN_SIZE];

        if (recv(socket, given, sizeof given, MSG_WAITALL) == sizeof given &&
            sodium_memcmp(given, proof, sizeof given) == 0)
                return 0;
        errno = EACCES;
        return -1;
}

int invitation_listen(const struct invitation *invitation)
{
        return open_socket(invitation, true);
}

int invitation_accept(const struct invitation *invitation, int listener, uid_t *guest_uid)
{
        const struct timeval patience = { .tv_sec = PROOF_PATIENCE_SECONDS };
        scoped_fd int guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        struct ucred peer;

        TRY(guest);
        TRY(getsockopt(guest, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }));
        *guest_uid = peer.uid;
        errno = EACCES;
        if (peer.uid != 0 && peer.uid != geteuid())
                return -1;
        TRY(setsockopt(guest, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
        TRY(expect_proof(guest, invitation->guest_proof));
        TRY(write_all(guest, invitation->keeper_proof, sizeof invitation->keeper_proof));
        return take_fd(&guest);
}

int invitation_follow(const struct invitation *invitation)
{
        scoped_fd int keeper = open_socket(invitation, false);

        TRY(keeper);
        TRY(write_all(keeper, invitation->guest_proof, sizeof invitation->guest_proof));
        TRY(expect_proof(keeper, invitation->keeper_proof));
        return take_fd(&keeper);
}
