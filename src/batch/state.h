/* A batch's handle, as the files of this folder share it. The host's thread runs its loop, and sends all that
 * may take long on errands. */
#pragma once

#include <sched.h>
#include <stdatomic.h>

#include "base/errand.h"
#include "batch/job.h"
#include "batch/suite/file.h"

/* All that is kept of each job while it waits; its line is read again when it is needed. */
struct ticket {
        uint64_t name_hash;
        uint64_t offset; /* of its line in the spool */
        uint64_t memory;
        uint32_t stage; /* a hash of its name, or 0 for none */
        uint32_t size;
        struct job_place place;
        uint16_t cpus; /* 0, or 1 + its index in cpu_sets */
        bool named;
        enum __attribute__((packed)) {
                JOB_WAITING,
                JOB_STARTED,
                JOB_DONE,
        } state;
};

/* Who runs the jobs; --engine picks one. */
struct runner {
        const char *name;

        /* Makes its state and its last refusals, before the output directory is touched. */
        int (*prepare)(cloche_batch *batch, cloche_error *error);

        /* Called after each event, and never blocks. Returns 1 once it has nothing left to do. */
        int (*advance)(cloche_batch *batch, cloche_error *error);

        /* Called when none of its errands is under way any more, and may block. */
        void (*release)(cloche_batch *batch);
};

struct cloche_batch {
        struct arena arena;
        struct common common;

        const struct runner *runner;
        bool resume;
        uint64_t slots, memory_budget, slurm_chunk; /* 0 for the default */
        string_list slurm_options;
        const char *slurm_program;

        struct suite suite;
        const char *source; /* the jobs' file, for messages */
        int spool;          /* its copy, which no job can edit */
        struct ticket *tickets;
        uint32_t *by_name; /* the tickets' indexes, in the order of their name_hash */
        LIST(cpu_set_t) cpu_sets;

        struct ledger ledger;
        int events; /* an epoll of the errands, and of what the runner adds */
        struct errands errands;
        struct errand resuming, closing;
        size_t resumed;  /* how many jobs need not run again, since they have succeeded */
        size_t rejected; /* and how many, since they have another verdict */
        struct stops stops;
        atomic_bool cancel_wanted;
        bool cancelled; /* the loop has acted on that */
        enum {
                BATCH_NEW,
                BATCH_RUNNING,
                BATCH_ENDING, /* it waits for its errands */
                BATCH_ENDED,
        } stage;
        cloche_error failure; /* if it has a status */
        void *runner_state;
        cloche_progress progress;
        cloche_observer observer;
        void *observer_context;
};

static inline const cpu_set_t *ticket_cpus(const cloche_batch *batch, const struct ticket *ticket)
{
        return &batch->cpu_sets.items[ticket->cpus - 1];
}

/* Writes a job's result, and tells the observer. */
int batch_report(cloche_batch *batch, struct ticket *ticket, const struct result *result,
                 cloche_error *error);
