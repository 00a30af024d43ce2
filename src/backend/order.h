/* All that is needed to carry out a plan: the supervisor's job, and what to build around it. */
#pragma once

#include <termios.h>

#include "plan/engine.h"
#include "plan/view/mount.h"
#include "spec/spec.h"
#include "supervisor/job.h"

struct order {
        struct job job;
        enum backend_name backend;
        struct engine engine;
        struct image image;
        size_t program_word; /* where the program stands in the job's command: after the wrapper, if any */
        mount_list mounts;
        const char *private_on_disk; /* where to make the private directory; NULL for one in memory */
        struct user user;

        /* If the caller dies with its terminal in raw mode, the keeper puts it back. */
        bool restores_terminal;
        struct termios terminal_before, terminal_raw;
};

void order_describe(struct wire *wire, void *object);
