/* What the files of a keeper share. */
#pragma once

#include "base/errand.h"
#include "launch/lasting.h"
#include "named/log.h"
#include "named/names.h"
#include "named/protocol.h"

enum {
        EVENT_LISTENER,
        EVENT_NAME,
        EVENT_LIFE,
        EVENT_ERRANDS,
        EVENT_TIMER,
        FIRST_VISIT_EVENT, /* each visit has the two below */
};

enum {
        VISIT_EVENT_CHANNEL,
        VISIT_EVENT_WORKER,
        VISIT_EVENT_COUNT,
};

/* One caller's connection, and the command that it has asked for. Either may outlast the other. */
struct visit {
        cloche_keeper *keeper;
        struct events events;
        int channel; /* -1 once the caller has gone or has had its last answer */

        /* Bits, so that a set of states is a number. */
        enum {
                VISIT_NEW = 1 << 0,
                VISIT_HASHING = 1 << 1, /* a helper thread plans the command */
                VISIT_HASHED = 1 << 2,  /* and waits for the caller's word */
                VISIT_RUNNING = 1 << 3,
                VISIT_ECHOING = 1 << 4, /* the command has ended, and what it left in the background writes to
                                           the log */
                VISIT_READING = 1 << 5, /* the log */
                VISIT_STOPPING = 1 << 6,
                VISIT_OVER = 1 << 7,
        } state;

        struct message message; /* holds the request's strings */
        struct remote_request request;
        struct errand errand;
        struct digest_cache *digests; /* through which the hashing can be cancelled; else NULL */
        cloche_worker *worker;
        bool has_request, is_detached, has_told_end;

        uint64_t position, last; /* in the log; `last` is NEVER for a follower */
        bool awaits_room;
};

struct cloche_keeper {
        struct claim claim;
        cloche_sandbox *sandbox;
        struct log log;
        struct errands errands;
        struct events events;
        struct arena arena;
        LIST(struct visit *) visits; /* with NULL in free places */

        cloche_notice_handler notice; /* the host's */
        void *notice_context;
        time_t started;
        uint64_t rest; /* for shrink_when_due */
        uint64_t idle, commands;
        int timer; /* of idleness, and after the sandbox's end of the deadline */
        uint64_t deadline;
        bool is_idle, is_full, owns_process, has_told_failure, sandbox_has_ended;
};

/* visit.c */

void visit_hear(struct visit *visit);

/* Sends as much of the log as the caller has room for. */
void visit_send_log(struct visit *visit);

/* commands.c */

void visit_hang_up(struct visit *visit);

/* Tells the caller why, and ends the visit. */
void visit_refuse(struct visit *visit, const cloche_error *error);

/* Takes the message over. */
void command_accept(struct visit *visit, struct message *message);

/* After planning, which gave `result`. */
void command_launch(struct visit *visit, int result, const cloche_error *failure);

void command_hear(struct visit *visit, const struct message *message);
void command_move(struct visit *visit);
void command_notice(struct visit *visit, const char *line);

/* Kills its tree, without waiting. The channel stays open, since a caller that has freed its worker waits
 * there until the tree is gone. */
void command_abandon(struct visit *visit);
