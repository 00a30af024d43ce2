/* Rules about system calls. One table gives both the seccomp filter and the broker's choice of a handler, so
 * the two cannot disagree. A call meets the rules in order until one decides, and goes on if none does. */
#pragma once

#include "broker/numbers.h"
#include "broker/order.h"

struct call;

/* What a handler decides: the call's result, a negated errno, or one of these. */
typedef int64_t verdict;

/* The next rule decides. */
#define VERDICT_PASS INT64_MIN
/* The kernel makes the call, whatever later rules say. It reads the caller's memory anew, and another thread
 * may have changed that meanwhile, so this is safe only if the registers alone justify it. */
#define VERDICT_CONTINUE (INT64_MIN + 1)
/* The call has had its answer, or its caller has gone. */
#define VERDICT_GIVEN (INT64_MIN + 2)

/* Looks at 32 bits of an argument. The kernel ignores the upper half of an int, so a rule must too; a pointer
 * takes a test for each half. A test without a mask always holds. */
struct argument_test {
        uint8_t argument;
        bool upper_half, differs;
        enum {
                CONSTANT,
                OWN_USER,
                OWN_GROUP
        } source; /* where `value` comes from; the rulebook fills in the worker's ids */
        uint32_t mask, value;
};

#define HAS_BITS(position, bits)                                        \
        {                                                               \
                .argument = (position), .mask = (bits), .value = (bits) \
        }
#define HAS_ANY_BIT(position, bits)                                     \
        {                                                               \
                .argument = (position), .mask = (bits), .differs = true \
        }
#define IS_INT(position, number)                                                        \
        {                                                                               \
                .argument = (position), .mask = UINT32_MAX, .value = (uint32_t)(number) \
        }
#define IS_NOT_INT(position, number)                                                                     \
        {                                                                                                \
                .argument = (position), .mask = UINT32_MAX, .value = (uint32_t)(number), .differs = true \
        }
#define IS_NOT_OWN(position, id)                                                            \
        {                                                                                   \
                .argument = (position), .mask = UINT32_MAX, .source = (id), .differs = true \
        }

struct call_rule {
        int number;
        struct argument_test tests[3]; /* all must hold */

        /* With a handler the broker decides. Without one the filter does: the call fails with `error`, or
         * goes on if that is 0. */
        verdict (*handler)(struct call *call);
        int error;
        bool is_skipped;  /* it succeeds, and is not made */
        const void *data; /* for the handler */
};

struct rule_set {
        const struct call_rule *rules;
        size_t count;
        /* The feature that needs this set, for an error message. A process tree can have only one broker, so
         * under another, such as a container manager's, the launch fails. If this is NULL it goes on without
         * the set. */
        const char *needed_for;
        /* Its handlers may get calls before the worker's program runs, or execve itself. The supervisor waits
         * for the worker in that time, so the broker starts a thread at once. */
        bool watches_start;
        /* Its handlers never block. If that holds for all sets, the supervisor answers in its own loop, and
         * no thread counts against --pids. */
        bool is_quick;
        /* Gets each call that a later set's rule makes fail, just before that rule. */
        verdict (*hears_refusals)(struct call *call);
};

typedef LIST(const struct call_rule *) call_rule_list;

struct rulebook {
        call_rule_list rules; /* by number, and for one number in the order in which they apply */
        const char *needed_for;
        bool watches_start, needs_threads;
        verdict (*hears_refusals)(struct call *call);
};

struct rulebook rulebook_for(struct arena *arena, const struct broker_order *order);

/* Of the sets in order.h, those that have no handlers. */
unsigned sets_without_handlers(unsigned sets);

/* The sets, each in a file of its own. */
extern const struct rule_set refusals, refused_listeners;
extern const struct rule_set watching_calls, watching_files, watching_network;
extern const struct rule_set judged_modes_and_owners, refused_owners, pretended_owners;
extern const struct rule_set perf_events, limited_memory, restarting_shells;
extern const struct rule_set pretended_ids, overridden_modes, writable_folders, renames_in_layers,
        packs_in_layers;
extern const struct rule_set enclosed_attributes, enclosed_opening, enclosed_substitutes, enclosed_naming,
        enclosed_sockets;
extern const struct rule_set sizes_of_substitutes;
extern const struct rule_set confined_sockets, enclosed_datagrams, addressed_datagrams;
extern const struct rule_set enclosed_processes, enclosed_signals, enclosed_ipc;
