/* Runs jobs on this machine, as many at once as its slots, memory and processors allow. */
#include "batch/job.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
        /* How far later jobs may overtake one that waits for its share, which therefore cannot starve. */
        LOOKAHEAD = 1024,
        /* Between two looks at the running ones. */
        STARTS_IN_A_ROW = 16,
        /* A forked supervisor's memory counts towards its worker's max_rss_bytes. */
        MOST_RUNNING_TO_FORK = 64,
        DESCRIPTORS_PER_JOB = 10,
        SPARE_DESCRIPTORS = 64,
};

struct slot {
        struct batch_job job;
        struct ticket *ticket; /* NULL while it is free */
        struct slot *next_free;
};

struct local {
        uint64_t memory_left;
        cpu_set_t cpus_taken;
        size_t first_waiting;
        bool may_start; /* something was given back since the last search */
        struct slot *first_free;
        size_t slot_count;
        struct slot slots[];
};

static uint64_t slot_count(const cloche_batch *batch)
{
        cpu_set_t usable = { 0 };

        sched_getaffinity(0, sizeof usable, &usable);
        return MIN(batch->slots ? batch->slots : (uint64_t)MAX(1, CPU_COUNT(&usable)), batch->progress.total);
}

static int local_prepare(cloche_batch *batch, cloche_error *error)
{
        const uint64_t count = slot_count(batch), needed = count * DESCRIPTORS_PER_JOB + SPARE_DESCRIPTORS;
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed)
                return fail(error,
                            "%ju jobs at once need %ju descriptors, and the limit is %ju; lower -j, or raise "
                            "`ulimit -n`",
                            count, needed, (uintmax_t)limit.rlim_cur);

        struct local *local = calloc(1, sizeof *local + count * sizeof *local->slots);
        if (!local)
                return fail_memory(error);
        *local =
                (struct local){ .memory_left = batch->memory_budget, .may_start = true, .slot_count = count };
        for (struct slot *slot = local->slots; slot < local->slots + count; slot++) {
                *slot = (struct slot){ .job = NO_JOB, .next_free = local->first_free };
                local->first_free = slot;
        }
        batch->engine_state = local;
        return 0;
}

static bool fits(const cloche_batch *batch, const struct ticket *ticket)
{
        const struct local *local = batch->engine_state;
        cpu_set_t contested;

        if (ticket->state != JOB_WAITING || ticket->memory > local->memory_left)
                return false;
        if (!ticket->cpus)
                return true;
        CPU_AND(&contested, &local->cpus_taken, ticket_cpus(batch, ticket));
        return CPU_COUNT(&contested) == 0;
}

static struct ticket *next_to_start(cloche_batch *batch)
{
        struct local *local = batch->engine_state;
        const size_t total = batch->progress.total;

        while (local->first_waiting < total && batch->tickets[local->first_waiting].state != JOB_WAITING)
                local->first_waiting++;
        for (size_t i = local->first_waiting; i < MIN(total, local->first_waiting + LOOKAHEAD); i++)
                if (fits(batch, &batch->tickets[i]))
                        return &batch->tickets[i];
        return NULL;
}

static struct slot *reserve(cloche_batch *batch, struct ticket *ticket)
{
        struct local *local = batch->engine_state;
        struct slot *slot = local->first_free;

        local->first_free = slot->next_free;
        local->memory_left -= ticket->memory;
        if (ticket->cpus)
                CPU_OR(&local->cpus_taken, &local->cpus_taken, ticket_cpus(batch, ticket));
        slot->ticket = ticket;
        ticket->state = JOB_STARTED;
        batch->progress.running++;
        return slot;
}

static void give_back(cloche_batch *batch, struct slot *slot)
{
        struct local *local = batch->engine_state;
        const struct ticket *ticket = take(slot->ticket);

        if (slot->job.worker)
                epoll_ctl(batch->events, EPOLL_CTL_DEL, cloche_worker_fd(slot->job.worker), NULL);
        job_release(&slot->job);
        local->memory_left += ticket->memory;
        if (ticket->cpus)
                CPU_XOR(&local->cpus_taken, &local->cpus_taken, ticket_cpus(batch, ticket));
        slot->next_free = local->first_free;
        local->first_free = slot;
        local->may_start = true;
}

static int conclude(cloche_batch *batch, struct slot *slot, cloche_error *error)
{
        scoped_json json_t *result = job_result(&slot->job, &batch->common);
        struct ticket *ticket = slot->ticket;

        give_back(batch, slot);
        return batch_report(batch, ticket, result, error);
}

static int start_job(cloche_batch *batch, struct slot *slot, cloche_error *error)
{
        struct epoll_event readable = { .events = EPOLLIN, .data.ptr = slot };
        struct common common = batch->common;

        /* A forked supervisor would have a copy of what the other jobs' workers hold. */
        if (batch->matcher || batch->imports || batch->progress.running > MOST_RUNNING_TO_FORK)
                common.launch.process_text = (struct bytes){ 0 };
        if (job_load(&slot->job, batch, slot->ticket, &slot->job.refusal) == 0)
                TRY(job_start(&slot->job, &common, error));
        if (!slot->job.worker)
                return conclude(batch, slot, error);
        if (epoll_ctl(batch->events, EPOLL_CTL_ADD, cloche_worker_fd(slot->job.worker), &readable) < 0)
                return fail_errno(error, "cannot watch a job");
        return 0;
}

static int local_advance(cloche_batch *batch, cloche_error *error)
{
        struct local *local = batch->engine_state;

        for (int started = 0; local->may_start && local->first_free && !batch->cancel_wanted; started++) {
                struct ticket *ticket = next_to_start(batch);

                if (started == STARTS_IN_A_ROW) {
                        batch_wake(batch);
                        return 0;
                }
                local->may_start = ticket;
                if (ticket)
                        TRY(start_job(batch, reserve(batch, ticket), error));
        }
        return batch->progress.running == 0;
}

static int local_handle(cloche_batch *batch, void *source, cloche_error *error)
{
        struct slot *slot = source;

        return cloche_poll(slot->job.worker, 0, &slot->job.refusal) == 0 ? 0 : conclude(batch, slot, error);
}

static int local_cancel(cloche_batch *batch, cloche_error *error)
{
        struct local *local = batch->engine_state;

        (void)error;
        for (struct slot *slot = local->slots; slot < local->slots + local->slot_count; slot++)
                if (slot->job.worker)
                        cloche_cancel(slot->job.worker);
        return 0;
}

static void local_release(cloche_batch *batch)
{
        struct local *local = batch->engine_state;

        for (struct slot *slot = local->slots; slot < local->slots + local->slot_count; slot++)
                if (slot->ticket)
                        give_back(batch, slot);
        free(local);
}

const struct batch_engine engine_local = {
        .name = "local",
        .prepare = local_prepare,
        .handle = local_handle,
        .advance = local_advance,
        .cancel = local_cancel,
        .release = local_release,
};
