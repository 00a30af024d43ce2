/* One command as its supervisor sees it: a tree of processes, with its signals, deadline and usage. */
#pragma once

#include <sys/resource.h>

#include "supervisor/limiter.h"
#include "supervisor/linger.h"
#include "supervisor/peaks.h"

enum command_state {
        COMMAND_RUNNING,
        COMMAND_LINGERING, /* the main process has ended, and others still pass its output on */
        COMMAND_STOPPING,  /* TERM was sent, and the tree has until the deadline */
        COMMAND_KILLING,
        COMMAND_OVER,
};

struct live_command {
        const struct supervisor_order *sandbox;
        struct limiter *limiter;
        int channel;
        struct lineage lineage; /* without a mark, it takes in all of the sandbox's processes */
        pid_t group;            /* the main process's id; 0 if the command stands for a lasting sandbox */
        enum command_state state;
        uint64_t started, deadline, next_look;
        uint64_t last_end; /* when one of its processes last ended */
        int forwarded;     /* the last signal that came from the owner */
        bool has_deputy;
        struct linger linger;
        struct timesheet timesheet;
        struct peaks peaks;
        struct {
                pid_t pid; /* while it runs, the command waits for it */
                int signal;
                uint64_t deadline;
        } killer;
        struct outcome outcome;
};

/* `sandbox`, `limiter`, `channel` and the mark must be set. An order without arguments starts only the
 * clock. */
int command_start(struct live_command *command, const struct command_order *order, cloche_error *error);

/* command_stop sends TERM, and KILL after the grace period. command_kill sends KILL at once. The first reason
 * that is given is the one reported. */
void command_stop(struct live_command *command, cloche_reason reason);
void command_kill(struct live_command *command, cloche_reason reason);

/* Kills it for a limit. That also overrules the worker's own status, but no earlier reason to kill. */
void command_end_at_limit(struct live_command *command, enum limit limit);

/* Passes one of the owner's signals on to the main process's group. */
void command_forward(struct live_command *command, int signal);

bool command_owns(const struct live_command *command, pid_t child);

/* Takes note of a child of the command that has ended or stopped. */
void command_note(struct live_command *command, pid_t child, int status, const struct rusage *usage);

/* Takes the steps that are due. Returns when the next one is. */
uint64_t command_advance(struct live_command *command);

/* Sends the outcome of a command that is over. */
void command_report(struct live_command *command);
