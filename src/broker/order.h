/* What a launch asks of its seccomp filter and its broker. */
#pragma once

#include <sys/types.h>

#include "base/wire.h"

/* The sets of rules that a launch can add to the refusals. table.c says in which order they apply. */
enum {
        RULES_EXPLAIN = 1 << 0,
        RULES_PERF = 1 << 1,
        RULES_MODES_AND_OWNERS = 1 << 2,
        RULES_OWNERS = 1 << 3,
        RULES_AS_ROOT = 1 << 4,
        RULES_LAYER = 1 << 5,
        RULES_LANDLOCK = 1 << 6,
        RULES_ROOTS_OWNERS = 1 << 7,
        RULES_SIGNALS = 1 << 8,
        RULES_MEMORY = 1 << 9,
        RULES_LOOPBACK = 1 << 10,
        RULES_SIZES = 1 << 11,
};

struct broker_order {
        unsigned sets;
        uid_t uid; /* as the worker sees them */
        gid_t gid;
        uint64_t memory;                   /* for RULES_MEMORY */
        const struct enclosure *enclosure; /* for RULES_LANDLOCK; set in the supervisor's own process */

        /* For RULES_EXPLAIN. */
        bool lacks_name_server;
        bool has_sightings; /* false in a template, whose copies get theirs with their own orders */
        int sightings;      /* see sighting.h */

        /* The channel of lookout.h. A template has -1, and each of its copies gets one with its own order. */
        bool has_lookout;
        int lookout;
};

static inline void describe_broker_order(struct wire *wire, struct broker_order *order)
{
        wire_value(wire, &order->sets);
        wire_value(wire, &order->uid);
        wire_value(wire, &order->gid);
        wire_value(wire, &order->memory);
        wire_value(wire, &order->lacks_name_server);
        wire_value(wire, &order->has_sightings);
        wire_value(wire, &order->has_lookout);
}
