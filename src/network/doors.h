/* The places on a sandbox's loopback at which its grants are found. */
#pragma once

#include "network/address.h"
#include "network/setup.h"

/* Allowed names get their addresses from 198.18.0.0/15, which is reserved and so leads nowhere else. */
#define OWN_ADDRESS UINT32_C(0xc6120001)
#define FIRST_EXACT_ADDRESS UINT32_C(0xc6120002)
#define FIRST_WILDCARD_ADDRESS UINT32_C(0xc6130000)

enum {
        OWN_PREFIX_BITS = 15,
        MOST_EXACT_NAMES = 65000,
        WILDCARD_ADDRESSES = 65535,
};

/* A door is a socket that the helper serves. */
enum door_kind {
        DOOR_HOST,       /* the address and port that were dialled say where it leads */
        DOOR_RELAY,      /* behind a relay's URL variable */
        DOOR_PROXY,      /* behind the proxy variables */
        DOOR_RESOLVER,   /* takes DNS questions */
        DOOR_KNOCKS,     /* sees attempts to connect, also those that no door takes */
        DOOR_AGENT,      /* leads to the caller's ssh agent */
        DOOR_PUBLISHED,  /* on the host's loopback, and leads in */
        DOOR_HATCH,      /* gives connections that were made for the other doors; see hatch.h */
        DOOR_OBITUARIES, /* hears of the end of sockets; see relay/obituary.h */
};

struct door {
        enum door_kind kind;
        struct in6_addr address; /* FIRST_WILDCARD_ADDRESS stands for all of those */
        uint16_t port;
        uint16_t index; /* of its relay or its publication */
};

/* Two steps of network_resolve. The second also drops the doors that are there twice. */
struct network;
int plan_doors(struct arena *arena, struct network *network, cloche_error *error);
void sort_doors(struct network_setup *setup);
