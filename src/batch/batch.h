/* A batch's handle, as the files of this folder and the command share it. */
#pragma once

#include <sched.h>

#include "batch/ledger.h"
#include "launch/launch.h"
#include "spec/settings.h"

DEFINE_SCOPED(cloche_batch *, cloche_batch_free)

/* The shared options that a batch passes on to each of its jobs. */
#define GROUPS_OF_JOBS \
        (GROUP_ENVIRONMENT | GROUP_SANDBOX | GROUP_NETWORK | GROUP_EXEC | GROUP_LIMITS | GROUP_OUTPUT)

struct named_value {
        const char *name, *value; /* the value may be NULL */
};

typedef LIST(struct named_value) named_values;

/* One that applies to every job. */
struct common_option {
        const char *name, *value; /* the value is NULL for a flag */
        const char *folder; /* the working directory at the time it was given, or NULL if there was none */
};

/* What all jobs of a batch have in common. It is all that a Slurm task knows of its batch. */
struct common {
        const char *folder; /* where the lines' relative paths start */
        LIST(struct common_option) options;
        string_list secret_files; /* the env files that give some job something secret */
        const cloche_secrets *secrets;
        struct launch_options launch;
        struct directory directory;
};

/* All that is kept of each job while it waits; its line is read again when it is needed. */
struct ticket {
        uint64_t name_hash;
        uint64_t offset; /* of its line in the spool */
        uint64_t memory;
        uint32_t size, line;
        uint32_t repeat; /* how many lines like it, without a name, come before it */
        uint16_t cpus;   /* 0, or 1 + its index in cpu_sets */
        bool named;
        enum __attribute__((packed)) {
                JOB_WAITING,
                JOB_STARTED,
                JOB_DONE,
        } state;
};

/* Who runs the jobs. */
struct batch_engine {
        const char *name;

        /* Makes its state and its last refusals, before the output directory is touched. */
        int (*prepare)(cloche_batch *batch, cloche_error *error);

        /* Handles one of the events that it has added to the batch's, given by its pointer. */
        int (*handle)(cloche_batch *batch, void *source, cloche_error *error);

        /* Starts what it can. Returns 1 once it has nothing left to do. */
        int (*advance)(cloche_batch *batch, cloche_error *error);
        int (*cancel)(cloche_batch *batch, cloche_error *error);
        void (*release)(cloche_batch *batch);
};

extern const struct batch_engine engine_local, engine_slurm;

struct cloche_batch {
        struct arena arena;
        struct common common;
        struct matcher *matcher;

        const struct batch_engine *engine;
        bool resume;
        bool is_command;                            /* this process is cloche itself */
        uint64_t slots, memory_budget, slurm_chunk; /* 0 for the default */
        string_list slurm_options;
        const char *slurm_program;

        const char *source; /* the jobs' file, for messages */
        int spool;          /* its copy, which no job can edit */
        struct ticket *tickets;
        uint32_t *by_name; /* the tickets' indexes, in the order of their name_hash */
        LIST(cpu_set_t) cpu_sets;
        bool imports; /* some job has imported values */

        struct ledger ledger;
        int events, wake;
        _Atomic bool cancel_wanted;
        bool started, cancelled, ended;
        cloche_error failure; /* if it has a status */
        void *engine_state;
        cloche_progress progress;
        cloche_observer observer;
        void *observer_context;
};

static inline const cpu_set_t *ticket_cpus(const cloche_batch *batch, const struct ticket *ticket)
{
        return &batch->cpu_sets.items[ticket->cpus - 1];
}

/* options.c */

extern const struct setting batch_options[];

/* batch.c */

/* Gives `common` its secrets, their matcher and a cache of digests; the caller frees the last two. */
int common_prepare(struct common *common, const cloche_secrets *secrets, struct matcher **matcher,
                   cloche_error *error);

/* Writes a job's result, and tells the observer. A NULL `result` counts as being out of memory. */
int batch_report(cloche_batch *batch, struct ticket *ticket, const json_t *result, cloche_error *error);

/* Makes the batch's descriptor readable. */
void batch_wake(const cloche_batch *batch);

/* tickets.c */

/* Validates every line, and gives each a ticket. */
int tickets_issue(cloche_batch *batch, cloche_error *error);
void tickets_release(cloche_batch *batch);

/* NULL if no job has that name. */
struct ticket *ticket_find(const cloche_batch *batch, const char *name);
int ticket_text(const cloche_batch *batch, const struct ticket *ticket, struct buffer *text,
                cloche_error *error);

/* resume.c */

/* Marks the jobs whose success still holds as done, and retires the results of the others. */
int resume_batch(cloche_batch *batch, cloche_error *error);
