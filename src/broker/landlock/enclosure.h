/* A sandbox without namespaces, as the broker sees it. The worker has the host's files, processes and
 * network before it, and the handlers in this folder decide what it may use of them.
 *
 * Landlock lets the worker itself only read and run what is shown. Whatever else it may do, a handler does
 * for it, on copies of the arguments and on a descriptor that has been judged. So a second thread gains
 * nothing by changing a path or a descriptor meanwhile. */
#pragma once

#include "broker/call.h"
#include "network/hatch.h"

struct enclosure {
        /* The plan's rules with the host's paths as targets, in the order of path_compare. */
        rule_list places;
        /* Landlock lets the worker read more than it may, so no opening of a file is left to the kernel. */
        bool judges_reads;
        bool guards_root; /* the worker is root, and gets of the system's files only what every user gets */
        bool host_network;
        const char *shared_memory; /* the folder that stands for /dev/shm, or NULL */
        struct hatch hatch;
        int worker_domain; /* a Landlock ruleset */

        /* Set by enclosure_open. */
        LIST(const struct rule *) narrowings; /* by inode */
        bool hides_folders;
        int descriptors; /* the broker's /proc/self/fd */
        char token[9];   /* random; it sets the sandbox's abstract sockets apart */
};

int enclosure_open(struct enclosure *enclosure, struct arena *arena, cloche_error *error);

/* Whether this may be the supervisor of any enclosure. It connects and listens for its workers, so a socket
 * names it as the peer where in truth a worker is. */
bool acts_for_workers(pid_t process);

/* In a new worker. Sets errno. */
int enclosure_enter(const struct enclosure *enclosure);

/* When the last worker has gone: removes the System V objects and message queues that were made. */
void remove_ipc_objects(void);

static inline const struct enclosure *enclosure_of(const struct call *call)
{
        return call->context->order->enclosure;
}

/* Whether this process or thread is a worker's. */
bool is_enclosed(pid_t id);

/* The next such process in a listing of /proc, or 0. */
pid_t next_enclosed(DIR *processes);

/* Whether it is the calling thread or its process. Such an id cannot pass to another during the call. */
bool is_callers_process(const struct call *call, pid_t id);
