/* A sandbox as its owner holds it: the plan, the secrets' matcher, and the processes that were started for
 * it. The commands in it are workers; see worker.h. */
#pragma once

#include "backend/pool.h"
#include "launch/launch.h"
#include "launch/link.h"
#include "launch/prepare.h"
#include "lookout/lookout.h"
#include "stage/stage.h"

enum {
        SANDBOX_EVENT_PROCESS,
        SANDBOX_EVENT_NETWORK,
        SANDBOX_EVENT_COUNT,
};

struct sandbox {
        struct held_image image;
        struct plan plan;
        struct trace trace;
        struct stage stage;
        struct lookout *lookout; /* NULL if nothing needs watching */
        struct latecomers *latecomers;
        /* For the scan of a lasting sandbox's stage: what its commands have imported, with all other secrets.
         */
        guess_list later_guesses;
        struct matcher *later_matcher;
        bool is_stage_sealed, has_failed_to_launch; /* see staging_seal */
        unsigned backend;
        struct engine engine;
        struct arena arena;
        struct account account;
        const char *private_directory; /* as a worker sees it */
        const char *private_on_disk;   /* on the host, or NULL */

        const struct matcher *matcher;
        struct matcher *own_matcher;
        bool has_matcher; /* it has been built, though it may be NULL */

        int sightings; /* what a watched worker has tried; else -1 */

        struct link link;
        struct events events;
        int process;                    /* a pidfd of the keeper, or of the supervisor if there is none */
        struct pool_template *borrowed; /* that the sandbox is a copy of; it then has no process */
        bool process_ended, network_ended;
        struct network_helper *network;
        network_notice notice;
        void *notice_context;
};

/* What a sandbox is started from. */
struct sandbox_start {
        const cloche_spec *spec;
        const cloche_secrets *secrets;
        const struct launch_options *options;
        struct arena *arena; /* for the order, which holds the values */
        bool will_run;       /* it is not only checked */
};

/* Makes every refusal. It acquires nothing but, if the sandbox will run, its place among other launches. Free
 * the sandbox whether or not this succeeds. */
int sandbox_plan(const struct sandbox_start *start, struct sandbox **planned, cloche_error *error);

/* Acquires what the sandbox needs and has it built, without waiting for that. `order` holds its command. */
int sandbox_start(struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                  cloche_error *error);

/* Call it after sandbox_start, so that it is built while the sandbox is and a forked supervisor never has it.
 */
int sandbox_build_matcher(struct sandbox *sandbox, const struct sandbox_start *start, cloche_error *error);

/* Uses SANDBOX_EVENT_COUNT numbers of `events`. The link is the owner's to watch. */
int sandbox_watch(struct sandbox *sandbox, struct events events, cloche_error *error);
int sandbox_handle(struct sandbox *sandbox, uint32_t event, cloche_error *error);

/* Gives 1 once its processes are gone and what they sent has arrived, and else 0. A sandbox that was
 * `cut_short` has a status that says so, and its network is not waited for. */
int sandbox_has_ended(struct sandbox *sandbox, bool cut_short, cloche_error *error);

/* Kills what still runs, and returns when the processes and the private directory are gone. Its
 * stage stays open until staging_end. */
void sandbox_end(struct sandbox *sandbox);

void sandbox_free(struct sandbox *sandbox);
DEFINE_SCOPED(struct sandbox *, sandbox_free)
