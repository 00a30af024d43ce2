#include "batch/local.h"

#include <semaphore.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "batch/cores.h"
#include "batch/tickets.h"

enum {
        /* How far later jobs may overtake one that waits for its share, which therefore cannot starve. */
        LOOKAHEAD = 1024,
        /* In one turn of the loop, since each may cost a new thread. */
        STARTS_IN_A_ROW = 16,
        DESCRIPTORS_PER_JOB = 10,
        SPARE_DESCRIPTORS = 64,
        /* A job needs more descriptors while it starts. The spare ones are enough for STARTS_AT_ONCE starts,
         * and for one more with every SLOTS_PER_FURTHER_START slots. */
        STARTS_AT_ONCE = 4,
        SLOTS_PER_FURTHER_START = 8,
};

struct slot {
        struct errand errand;
        cloche_batch *batch;
        struct ticket *ticket; /* NULL while it is free */
        cpu_set_t cores;       /* with --cores: its own, for all of its jobs */
        struct result result;
        struct slot *next_free;
};

struct local {
        uint64_t memory_left;
        cpu_set_t cpus_taken;
        size_t first_waiting;
        bool may_start; /* something was given back since the last search */
        sem_t starts;
        struct slot *first_free;
        size_t slot_count;
        struct slot slots[];
};

static uint64_t slot_count(const cloche_batch *batch, const cpu_set_t *cores)
{
        cpu_set_t usable = { 0 };

        sched_getaffinity(0, sizeof usable, &usable);

        uint64_t count = batch->slots ?: (uint64_t)MAX(1, CPU_COUNT(&usable));
        if (batch->common.cores)
                count = MIN(count, (uint64_t)CPU_COUNT(cores) / batch->common.cores);
        return MIN(count, batch->progress.total);
}

static int local_prepare(cloche_batch *batch, cloche_error *error)
{
        const uint64_t share = batch->common.cores;
        const cpu_set_t cores = share ? cores_usable() : (cpu_set_t){ 0 };
        const uint64_t count = slot_count(batch, &cores),
                       needed = count * DESCRIPTORS_PER_JOB + SPARE_DESCRIPTORS;
        struct rlimit limit;

        if (share > (uint64_t)CPU_COUNT(&cores))
                return fail(error, "--cores: the caller has only %d to give; ask for no more",
                            CPU_COUNT(&cores));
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
                *slot = (struct slot){ .batch = batch,
                                       .cores = cores_pick(&cores, share,
                                                           share * (uint64_t)(slot - local->slots)),
                                       .next_free = local->first_free };
                local->first_free = slot;
        }
        sem_init(&local->starts, 0, (unsigned)(STARTS_AT_ONCE + count / SLOTS_PER_FURTHER_START));
        batch->runner_state = local;
        return 0;
}

/* A stage has one worker at a time, so the jobs that share one take turns. */
static bool is_in_use(const struct local *local, uint32_t stage)
{
        for (size_t i = 0; stage && i < local->slot_count; i++)
                if (local->slots[i].ticket && local->slots[i].ticket->stage == stage)
                        return true;
        return false;
}

static bool fits(const cloche_batch *batch, const struct ticket *ticket)
{
        const struct local *local = batch->runner_state;
        cpu_set_t contested;

        if (ticket->state != JOB_WAITING || ticket->memory > local->memory_left ||
            is_in_use(local, ticket->stage))
                return false;
        if (!ticket->cpus)
                return true;
        CPU_AND(&contested, &local->cpus_taken, ticket_cpus(batch, ticket));
        return CPU_COUNT(&contested) == 0;
}

static struct ticket *next_to_start(cloche_batch *batch)
{
        struct local *local = batch->runner_state;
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
        struct local *local = batch->runner_state;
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
        struct local *local = batch->runner_state;
        const struct ticket *ticket = take(slot->ticket);

        local->memory_left += ticket->memory;
        if (ticket->cpus)
                CPU_XOR(&local->cpus_taken, &local->cpus_taken, ticket_cpus(batch, ticket));
        slot->next_free = local->first_free;
        local->first_free = slot;
        local->may_start = true;
}

static int start_job(const struct slot *slot, struct job *job, cloche_error *error)
{
        const cloche_batch *batch = slot->batch;

        if (ticket_load(batch, slot->ticket, job, &job->refusal) < 0)
                return 0;
        if (batch->common.cores)
                cores_give(job, &slot->cores);
        if (!batch->cancel_wanted)
                return batch->common.kind->start(job, &batch->common, error);
        error_set(&job->refusal, 0, "cancelled");
        error_classify(&job->refusal, CLOCHE_ERROR_CANCELLED);
        return 0;
}

static int run_job(void *context, cloche_error *error)
{
        struct slot *slot = context;
        struct local *local = slot->batch->runner_state;
        scoped_job struct job job = NO_JOB;

        TEMP_FAILURE_RETRY(sem_wait(&local->starts));
        int started = start_job(slot, &job, error);
        sem_post(&local->starts);
        TRY(started);
        if (!job_await(&job, slot->batch->stops))
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "the job was killed");
        return slot->batch->common.kind->conclude(&job, &slot->batch->common, &slot->result, error);
}

static int conclude(void *context, cloche_error *error)
{
        struct slot *slot = context;

        TRY(batch_report(slot->batch, slot->ticket, &slot->result, error));
        result_release(&slot->result);
        give_back(slot->batch, slot);
        return 0;
}

static int send_job(cloche_batch *batch, struct slot *slot, cloche_error *error)
{
        slot->errand = (struct errand){ .run = run_job, .finish = conclude, .context = slot };
        return errands_send(&batch->errands, &slot->errand, error);
}

static int local_advance(cloche_batch *batch, cloche_error *error)
{
        struct local *local = batch->runner_state;

        for (int started = 0; local->may_start && local->first_free && !batch->cancel_wanted; started++) {
                struct ticket *ticket = next_to_start(batch);

                if (started == STARTS_IN_A_ROW) {
                        errands_wake(&batch->errands);
                        return 0;
                }
                local->may_start = ticket;
                if (ticket)
                        TRY(send_job(batch, reserve(batch, ticket), error));
        }
        return batch->progress.running == 0;
}

static void local_release(cloche_batch *batch)
{
        struct local *local = batch->runner_state;

        for (struct slot *slot = local->slots; slot < local->slots + local->slot_count; slot++)
                result_release(&slot->result);
        sem_destroy(&local->starts);
        free(local);
}

const struct runner local_runner = {
        .name = "local",
        .prepare = local_prepare,
        .advance = local_advance,
        .release = local_release,
};
