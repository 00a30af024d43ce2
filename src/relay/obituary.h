/* Linux drops what a socket has not sent yet if it is closed with an answer unread, or gets one after that.
 * Its peer sees only a reset. But the kernel can announce the end of each socket in a network namespace, with
 * its last statistics. That **obituary** says how much the worker had written and read. */
#pragma once

#include "network/address.h"
#include "relay/loop.h"

struct obituary {
        struct {
                struct in6_addr our_address;
                uint16_t our_port, their_port;
        } connection;
        struct actor *actor; /* NULL unless it is expected */
        bool has_come;
        uint64_t written, read; /* by the worker */
};

/* Takes the socket of DOOR_OBITUARIES. Without one, no obituary is ever expected. */
void obituaries_open(int fd);

/* Gives 1 if more may be waiting, and else 0. */
int obituaries_read(void);

/* Wakes `actor` when the far end of `socket` is gone. It replaces what was expected so far. */
void obituary_expect(struct obituary *obituary, int socket, struct actor *actor);
void obituary_forget(struct obituary *obituary);

/* Whether the far end of `socket` has ended its output, even if that end still waits behind unsent bytes. */
bool peer_has_closed(int socket);

/* For one that has come: how many bytes never reached `socket`. */
uint64_t obituary_loss(const struct obituary *obituary, int socket);
