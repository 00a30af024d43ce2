/* All that is needed to carry out a plan: the supervisor's order, and what to build around it. */
#pragma once

#include <termios.h>

#include "backend/account.h"
#include "backend/engine/call.h"
#include "plan/view/mount.h"
#include "supervisor/protocol.h"

struct landlock_order {
        rule_list rules; /* the plan's, in place of mounts */
        int version;
        bool guards_root; /* see struct enclosure */
};

struct order {
        struct supervisor_order supervisor;
        struct account account;
        struct engine engine;
        struct image image;
        layer_list layers;
        mount_list mounts;
        struct landlock_order landlock;
        const char *private_on_disk; /* where to make the private directory; NULL for one in memory */

        bool is_template; /* it is to be copied for each command that comes; see template.h */

        /* The caller's terminal, or -1. If the caller dies with it in raw mode, the keeper puts it back. */
        int terminal;
        struct termios terminal_before, terminal_raw;
};

void describe_order(struct wire *wire, void *order);
void describe_order_descriptors(struct wire *wire, void *order);

/* For a keeper's child that is to be the supervisor: detaches, and closes what is only the keeper's. */
int leave_keeper(struct order *order, cloche_error *error);

/* In a sandbox whose view is built: supervises to the end. */
_Noreturn void supervise_view(struct order *order);
