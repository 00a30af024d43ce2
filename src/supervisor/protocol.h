/* What a sandbox's owner and its supervisor say to each other.
 *
 * A sandbox has a channel, and so has each command in it; a sandbox for one command shares the command's. A
 * channel is also a lifeline: when the owner's end closes, the processes that it stands for are killed. */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "base/limit.h"
#include "base/rlimits.h"
#include "broker/order.h"
#include "network/setup.h"
#include "plan/kept.h"
#include "plan/view/mount.h"

enum {
        /* From the owner. */
        MESSAGE_ORDER,   /* the first message to a process that was spawned: what to build or to run */
        MESSAGE_COMMAND, /* a struct command_order, for a lasting sandbox */
        MESSAGE_DRAIN,   /* output that background processes may still write to, and that nobody wants */
        MESSAGE_CANCEL,
        MESSAGE_OVER_OUTPUT_LIMIT,
        MESSAGE_SIGNAL, /* an int */

        /* To the owner. */
        MESSAGE_READY,   /* a lasting sandbox takes commands; with a descriptor of its root */
        MESSAGE_CHANGES, /* a descriptor of the upper layer of an image that is to be committed */
        MESSAGE_OVERLAY, /* a descriptor of the overlay that a stage lays over the workspace */
        MESSAGE_STARTED, /* the program runs; only if the order `announces_start` */
        MESSAGE_STOPPED, /* the worker's main process has stopped */
        MESSAGE_ENDED,   /* a struct outcome; the processes are gone */
        MESSAGE_FAILED,  /* a cloche_error */

        FIRST_KEEPER_MESSAGE, /* see launch/remote.h */
};

/* A worker's descriptors: the three standard ones, and then these two in a session. */
enum {
        PROTOCOL_READ_FD = 3,
        PROTOCOL_WRITE_FD,
        WORKER_FD_COUNT,
};

struct command_order {
        string_list arguments;   /* from the path to execute; ended by NULL, as is the environment */
        string_list environment; /* NAME=VALUE */
        size_t program_word;     /* where the program stands among the arguments: after the wrapper, if any */
        const char *working_directory;
        string_list directories; /* to make below the private directory, as "/a/b", parents first */
        bool terminal;           /* standard input is to become the controlling terminal */
        bool announces_start;
        bool is_unmeasured; /* nobody will read its usage, so its tree need not be followed */
        bool has_record;    /* so its peaks and its conditions are wanted */
        uint64_t timeout;

        int fds[WORKER_FD_COUNT]; /* -1 is /dev/null for a standard one, and none for the others */
        int channel;              /* -1 if it is the sandbox's */
};

/* What a supervisor is to do, whoever built the sandbox around it. */
struct supervisor_order {
        const char *private_directory;
        string_list directories; /* as a command's */
        private_file_list secret_files;
        private_file_list seeds; /* each is written unless something is there */
        const char *state; /* stands for the private directory's kept folders if no mounts do; else NULL */
        const char *killer;
        mode_t umask;
        bool is_recorded; /* so a worker's max_rss_bytes is worth a slower start */

        bool sandboxed; /* the supervisor is then PID 1 */
        bool host_network;
        struct network_setup network;
        bool listens; /* network_listen has been called */
        struct broker_order broker;

        uint64_t grace;
        uint64_t limits[LIMIT_COUNT];
        const char *cpus;
        struct rlimit_wishes rlimits;

        /* A lasting sandbox gets its commands as messages, and `command` holds only its time-out. Any other
         * runs `command` and ends with it. */
        bool lasting;
        struct command_order command;

        int channel;
        int owner; /* a pidfd, because a child that the owner forked would keep the channel open */
        int relay;
        int stage_lock; /* or -1; only held, so that the stage stays locked if the owner is killed */

        /* Set by the back end. */
        unsigned backend; /* for the outcome */
        bool in_cgroup[LIMIT_COUNT];
        int cgroup, cgroup_processes;
        bool has_second_thread, shares_user_with_template;
        bool owns_user; /* the sandbox has a user namespace of its own, and is not root on the host */

        /* Set in the supervisor's own process, once the view is built. */
        mount_list view;
        bool private_in_memory;
        struct broker *running_broker; /* NULL if the launch needs none */
};

#define NO_COMMAND_ORDER ((struct command_order){ .fds = { -1, -1, -1, -1, -1 }, .channel = -1 })

/* What a worker's process had when it executed its program. */
struct conditions {
        uint64_t time; /* by clock_now */

        /* Only if it has a record. */
        uint64_t soft_limits[RLIM_NLIMITS];
        int niceness;
};

struct outcome {
        cloche_reason reason;
        unsigned backend;
        int wait_status;
        enum limit limit; /* for CLOCHE_LIMIT */
        uint64_t wall_ns, user_ns, system_ns, max_rss_bytes;
        uint64_t written_bytes; /* to disks */
        enum limit_mechanism mechanisms[LIMIT_COUNT];
        struct conditions conditions;

        /* Only for a command that has a record. */
        uint64_t sampled_memory_bytes, peak_processes;
        unsigned limits_hit; /* a bit for each limit that the tree was seen to reach */
};

void describe_command_order(struct wire *wire, void *command_order);
void describe_supervisor_order(struct wire *wire, void *supervisor_order);
void describe_supervisor_descriptors(struct wire *wire, void *supervisor_order);

/* These wipe the values and close the worker's descriptors, once they are delivered. */
void command_order_forget(struct command_order *order);
void supervisor_order_forget(struct supervisor_order *order);

/* Reports the error and exits. */
_Noreturn void report_failure(int channel, const cloche_error *error);
