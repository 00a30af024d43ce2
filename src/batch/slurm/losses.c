#include "batch/slurm/losses.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/path.h"

/* The controller serves everybody, and is asked less often as the batch goes on. */
#define SHORTEST_QUERY_PAUSE SECOND
#define LONGEST_QUERY_PAUSE (30 * SECOND)
#define CONTROLLER_PATIENCE (600 * SECOND)

enum {
        QUERY_PAUSES_PER_AGE = 20,
};

/* Gives each job that the chunk has left unfinished a result, but for those that cancelling kept from
 * starting. */
static int lose_chunk(cloche_batch *batch, size_t number, const char *state, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        struct chunk *chunk = &slurm->chunks.items[number];
        scoped_buffer struct buffer log = { 0 };
        cloche_error cause;
        char name[32];
        const struct chunk_array *array = slurm->arrays.items;

        while (number >= array->first + array->count)
                array++;
        snprintf(name, sizeof name, "%zu.log", number);
        bool has_log = exchange_get(&slurm->exchange, name, &log, NULL) == 0;
        struct bytes complaint = bytes_trim(buffer_bytes(&log));
        error_set(&cause, 0, "Slurm's array element %ju_%zu ended (%s) without this job's result%s%.*s",
                  array->id, number - array->first, state, complaint.size ? ": " : "",
                  (int)MIN(complaint.size, sizeof cause.message), complaint.data);
        if (!has_log && same(state, "FAILED"))
                error_advise(&cause, "the nodes must share the output directory");

        for (struct ticket *ticket = chunk->first; ticket < chunk->end; ticket++)
                if (ticket->state == JOB_STARTED || (ticket->state == JOB_WAITING && !batch->cancelled))
                        TRY(chunk_report_loss(batch, ticket, &cause, error));
        chunk->first = chunk->end;
        chunk_note_progress(batch, chunk);
        return 0;
}

/* One for each chunk that was submitted, or NULL. What Slurm has forgotten has ended. */
static struct chunk_status *by_number(const struct slurm *slurm, const chunk_statuses *known,
                                      struct arena *arena)
{
        struct chunk_status *statuses = arena_allocate(arena, slurm->submitted * sizeof *statuses);

        list_each (status, known)
                list_each (array, &slurm->arrays)
                        if (statuses && array->id == status->array && status->index < array->count)
                                statuses[array->first + status->index] = *status;
        return statuses;
}

/* What can still run is left to finish first. */
static int check_obstacles(const chunk_statuses *known, cloche_error *error)
{
        const char *obstacle = NULL;

        list_each (status, known) {
                if (status->phase == PHASE_LIVE && !same(status->state, "PENDING"))
                        return 0;
                obstacle = status->obstacle ?: obstacle;
        }
        if (!obstacle)
                return 0;
        return fail(error,
                    "Slurm can never start the chunks (%s); check each --slurm-option, and the jobs' memory "
                    "and cpus",
                    obstacle);
}

static int find_losses(void *context, cloche_error *error)
{
        cloche_batch *batch = context;
        struct slurm *slurm = batch->runner_state;
        struct query *query = &slurm->query;

        if (!query->answered)
                return batch->cancelled || clock_now() > slurm->last_answer + CONTROLLER_PATIENCE
                               ? fail_with(error, &query->failure)
                               : 0;
        slurm->last_answer = clock_now();

        const struct chunk_status *statuses = by_number(slurm, &query->known, &query->arena);
        TRY(arena_check(&query->arena, 0, error));
        /* After the query, so that all that an ended chunk wrote is seen. */
        TRY(chunks_collect_results(batch, error));
        for (size_t i = 0; i < query->submitted; i++) {
                struct chunk *chunk = &slurm->chunks.items[i];

                /* A chunk that is being packed waits for the next query, since the packer reads its
                 * tickets. */
                if (chunk->state == CHUNK_OVER || chunk->state == CHUNK_PACKING ||
                    statuses[i].phase == PHASE_LIVE)
                        continue;
                if (!chunk->ending_since)
                        chunk->ending_since = slurm->last_answer;
                if (statuses[i].phase == PHASE_ENDED ||
                    slurm->last_answer > chunk->ending_since + ENDING_PATIENCE)
                        TRY(lose_chunk(batch, i, statuses[i].state ? statuses[i].state : "gone", error));
        }
        return batch->cancelled ? 0 : check_obstacles(&query->known, error);
}

static int ask_slurm(void *context, cloche_error *error)
{
        const cloche_batch *batch = context;
        struct slurm *slurm = batch->runner_state;
        struct query *query = &slurm->query;

        (void)error;
        query->answered = cluster_query(path_name(slurm->exchange.path), batch->stops.kill, &query->arena,
                                        &query->known, &query->failure) == 0;
        return 0;
}

int losses_watch(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        const uint64_t now = clock_now();

        if (slurm->query.errand.underway || slurm->over == slurm->submitted ||
            (now < slurm->next_query && !batch->cancelled))
                return 0;
        slurm->next_query = now + MIN(SHORTEST_QUERY_PAUSE + (now - slurm->began) / QUERY_PAUSES_PER_AGE,
                                      LONGEST_QUERY_PAUSE);
        arena_release(&slurm->query.arena);
        slurm->query =
                (struct query){ .errand = { .run = ask_slurm, .finish = find_losses, .context = batch },
                                .submitted = slurm->submitted };
        return errands_send(&batch->errands, &slurm->query.errand, error);
}
