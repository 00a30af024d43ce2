#include "batch/slurm/chunks.h"

#include "batch/tickets.h"

/* A chunk runs its jobs in turn. */
void chunk_note_progress(cloche_batch *batch, struct chunk *chunk)
{
        struct slurm *slurm = batch->runner_state;

        while (chunk->first < chunk->end && chunk->first->state == JOB_DONE)
                chunk->first++;
        if (chunk->first == chunk->end) {
                chunk->state = CHUNK_OVER;
                slurm->over++;
        } else if (chunk->first->state == JOB_WAITING && !batch->cancelled) {
                chunk->first->state = JOB_STARTED;
                batch->progress.running++;
        }
}

int chunk_report_loss(cloche_batch *batch, struct ticket *ticket, const cloche_error *cause,
                      cloche_error *error)
{
        scoped_job struct job job = NO_JOB;
        scoped_result struct result result = { 0 };

        ticket_load(batch, ticket, &job, &job.refusal);
        job.refusal = *cause;
        if (batch->cancelled)
                error_classify(&job.refusal, CLOCHE_ERROR_CANCELLED);
        TRY(batch->common.kind->conclude(&job, &batch->common, &result, error));
        return batch_report(batch, ticket, &result, error);
}

static int on_result(void *context, uint64_t number, struct bytes line, cloche_error *error)
{
        cloche_batch *batch = context;
        struct slurm *slurm = batch->runner_state;
        struct chunk *chunk = number < slurm->submitted ? &slurm->chunks.items[number] : NULL;
        scoped_result struct result result = { 0 };
        scoped_json json_t *parsed = NULL;

        /* A damaged one counts as lost when its chunk ends. */
        if (json_parse(line, CLOCHE_RESULTS_NAME, 0, &parsed, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        struct ticket *ticket = ticket_find(batch, json_string_value(json_object_get(parsed, "name")) ?: "");
        if (!chunk || chunk->state != CHUNK_RUNNING || !ticket || ticket->state == JOB_DONE)
                return 0;
        TRY(result_adopt(&result, parsed, error));
        TRY(batch_report(batch, ticket, &result, error));
        chunk_note_progress(batch, chunk);
        return 0;
}

int chunks_collect_results(cloche_batch *batch, cloche_error *error)
{
        const struct slurm *slurm = batch->runner_state;

        return exchange_collect(&slurm->exchange, ".result", on_result, batch, error);
}
