#include "batch/slurm/answers.h"

#include <stdio.h>

#include "batch/slurm/parcel.h"
#include "batch/tickets.h"

static int on_key(void *context, uint64_t number, struct bytes key, cloche_error *error)
{
        struct slurm *slurm = context;
        struct chunk *chunk = number < slurm->submitted ? &slurm->chunks.items[number] : NULL;

        if (!chunk || chunk->state != CHUNK_QUEUED)
                return 0;
        if (key.size != sizeof chunk->key)
                return fail(error, "a node's public key is damaged");
        memcpy(chunk->key, key.data, key.size);
        chunk->state = CHUNK_ASKING;
        return 0;
}

int answers_collect_keys(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;

        /* A chunk may start before sbatch has returned. Its key waits until the chunk counts as submitted. */
        return slurm->submitting ? 0 : exchange_collect(&slurm->exchange, ".key", on_key, slurm, error);
}

static int pack_job(struct packer *packer, struct ticket *ticket, struct parcel *parcel, cloche_error *error)
{
        scoped_job struct job job = NO_JOB;
        scoped_buffer struct buffer text = { 0 };

        TRY(ticket_text(packer->batch, ticket, &text, error));
        if (ticket_load(packer->batch, ticket, &job, &job.refusal) < 0 ||
            parcel_add(parcel, &job, buffer_bytes(&text), ticket->place, &job.refusal) < 0)
                list_add(&packer->arena, &packer->refused, (struct refused_job){ ticket, job.refusal });
        return arena_check(&packer->arena, 0, error);
}

static int pack(void *context, cloche_error *error)
{
        struct packer *packer = context;
        const struct chunk *chunk = packer->chunk;
        scoped_parcel struct parcel parcel = { 0 };

        parcel_begin(&parcel, &packer->batch->common);
        for (struct ticket *ticket = chunk->first; ticket < chunk->end && !packer->batch->cancel_wanted;
             ticket++)
                if (ticket->state == JOB_WAITING)
                        TRY(pack_job(packer, ticket, &parcel, error));
        return parcel_seal(&parcel, (struct bytes){ chunk->key, sizeof chunk->key }, &packer->box, error);
}

static int hand_over(void *context, cloche_error *error)
{
        const struct packer *packer = context;
        cloche_batch *batch = packer->batch;
        struct slurm *slurm = batch->runner_state;
        char name[32];

        if (batch->cancel_wanted) {
                packer->chunk->state = CHUNK_ASKING;
                return 0;
        }
        list_each (refused, &packer->refused)
                TRY(chunk_report_loss(batch, refused->ticket, &refused->cause, error));
        snprintf(name, sizeof name, "%td.box", packer->chunk - slurm->chunks.items);
        packer->chunk->state = CHUNK_RUNNING;
        chunk_note_progress(batch, packer->chunk);
        return exchange_put(&slurm->exchange, name, buffer_bytes(&packer->box), error);
}

void packer_release(struct packer *packer)
{
        buffer_release(&packer->box);
        arena_release(&packer->arena);
}

int answers_advance(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        struct packer *packer = slurm->packers, *end = packer + COUNT(slurm->packers);

        list_each (chunk, &slurm->chunks) {
                while (packer < end && packer->errand.underway)
                        packer++;
                if (packer == end || batch->cancel_wanted)
                        break;
                if (chunk->state != CHUNK_ASKING)
                        continue;
                packer_release(packer);
                *packer = (struct packer){ .errand = { .run = pack, .finish = hand_over, .context = packer },
                                           .batch = batch,
                                           .chunk = chunk };
                chunk->state = CHUNK_PACKING;
                TRY(errands_send(&batch->errands, &packer->errand, error));
        }
        return 0;
}
