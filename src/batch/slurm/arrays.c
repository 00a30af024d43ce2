#include "batch/slurm/arrays.h"

#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "plan/program.h"

#define SCRIPT_NAME "chunk.sh"
#define LONGEST_QUOTA_PAUSE (30 * SECOND)
#define QUOTA_PATIENCE (3600 * SECOND)

enum {
        /* Slurm takes about a second to start a chunk, so many short jobs share one. */
        DEFAULT_CHUNK_COUNT = 200,
        QUOTA_PAUSES_PER_AGE = 20,
};

/* Its arguments are the program, the exchange folder and the number of the array's first chunk. */
static const char script[] = "#!/bin/sh\n"
                             "chunk=$2/$(($3 + SLURM_ARRAY_TASK_ID))\n"
                             "umask 077\n"
                             "exec 2>\"$chunk.log\"\n"
                             "exec \"$1\" batch --slurm-task \"$chunk\"\n";

int slurm_find_program(cloche_batch *batch, const char **program, cloche_error *error)
{
        if (batch->slurm_program)
                *program = batch->slurm_program;
        else if (find_program(&batch->arena, "cloche", NULL, program, NULL) < 0)
                *program = NULL;
        return *program ? 0 : fail(error, "cannot find cloche for the nodes; name it with --slurm-program");
}

int slurm_begin(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        const size_t waiting = batch->progress.total - batch->resumed - batch->rejected;
        const uint64_t size = batch->slurm_chunk ? batch->slurm_chunk : howmany(waiting, DEFAULT_CHUNK_COUNT);

        for (size_t i = 0, shared = 0; shared < waiting; i++) {
                if (batch->tickets[i].state != JOB_WAITING)
                        continue;
                if (shared++ % size == 0)
                        list_add(&batch->arena, &slurm->chunks,
                                 (struct chunk){ .first = &batch->tickets[i] });
                TRY(arena_check(&batch->arena, 0, error));
                slurm->chunks.items[slurm->chunks.count - 1].end = &batch->tickets[i + 1];
        }
        TRY(exchange_create(&slurm->exchange, &batch->arena, &batch->common.directory, error));
        return exchange_put(&slurm->exchange, SCRIPT_NAME, bytes_of(script), error);
}

/* All chunks of an array get the same resources, so the largest job decides. */
static void ask_for_resources(const cloche_batch *batch, const struct chunk *first, size_t count,
                              struct arena *arena, string_list *arguments)
{
        uint64_t memory = 0;
        int cpus = (int)MIN(batch->common.cores, CPU_SETSIZE);

        for (const struct ticket *ticket = first->first; ticket < first[count - 1].end; ticket++) {
                if (ticket->state != JOB_WAITING)
                        continue;
                memory = MAX(memory, ticket->memory);
                if (ticket->cpus)
                        cpus = MAX(cpus, CPU_COUNT(ticket_cpus(batch, ticket)));
        }
        list_each (option, &batch->slurm_options)
                /* sbatch refuses --mem beside --mem-per-cpu. */
                if (after(*option, "--mem-per-"))
                        memory = 0;
        if (memory)
                list_add(arena, arguments, arena_format(arena, "--mem=%juM", howmany(memory, MIB)));
        if (cpus)
                list_add(arena, arguments, arena_format(arena, "--cpus-per-task=%d", cpus));
        if (batch->common.cores)
                list_add(arena, arguments, "--threads-per-core=1");
}

/* The user's options beat those before them, and not those after. */
static string_list sbatch_arguments(const cloche_batch *batch, size_t count, struct arena *arena)
{
        const struct slurm *slurm = batch->runner_state;
        const char *folder = slurm->exchange.path;
        const char *const fixed[] = {
                "--parsable",
                "--no-requeue",
                "--export=ALL",
                "--chdir=/",
                "--output=/dev/null",
                arena_format(arena, "--job-name=%s", path_name(folder)),
                arena_format(arena, batch->slots ? "--array=0-%zu%%%ju" : "--array=0-%zu", count - 1,
                             MIN(batch->slots, count)),
                path_join(arena, folder, SCRIPT_NAME),
                slurm->program,
                folder,
                arena_format(arena, "%zu", slurm->submitted),
                NULL,
        };
        string_list arguments = { 0 };

        list_add(arena, &arguments, "sbatch");
        ask_for_resources(batch, &slurm->chunks.items[slurm->submitted], count, arena, &arguments);
        list_each (option, &batch->slurm_options)
                list_add(arena, &arguments, *option);
        for (size_t i = 0; i < COUNT(fixed); i++)
                list_add(arena, &arguments, fixed[i]);
        return arguments;
}

/* Only one array at a time waits in the queue. Under -j only one runs, since Slurm limits each array by
 * itself. */
static bool is_next_due(const cloche_batch *batch)
{
        const struct slurm *slurm = batch->runner_state;

        if (batch->cancel_wanted || slurm->submitting || slurm->submitted == slurm->chunks.count)
                return false;
        if (slurm->submission.acceptance == ARRAY_FAILED || clock_now() < slurm->next_submission)
                return false;
        list_each (chunk, &slurm->chunks)
                if (chunk->state != CHUNK_HELD && chunk->state != CHUNK_OVER &&
                    (batch->slots || chunk->state != CHUNK_RUNNING))
                        return false;
        return true;
}

static int submit_array(void *context, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const cloche_batch *batch = context;
        struct submission *submission = &((struct slurm *)batch->runner_state)->submission;
        string_list arguments = sbatch_arguments(batch, submission->count, &arena);

        TRY(arena_check(&arena, 0, error));
        submission->acceptance = cluster_submit(&arguments, &submission->id, &submission->failure);
        return 0;
}

/* Nothing tells how much room the quota has, since the user's other jobs count too. So the size is halved
 * after a refusal, and doubled after a success. */
static void make_room(struct slurm *slurm)
{
        struct submission *submission = &slurm->submission;
        const uint64_t now = clock_now();

        slurm->array_size = MAX(submission->count / 2, 1);
        if (submission->count > 1)
                return;
        slurm->next_submission =
                now + MIN(SECOND + (now - slurm->began) / QUOTA_PAUSES_PER_AGE, LONGEST_QUOTA_PAUSE);
        if (slurm->over < slurm->submitted) {
                slurm->last_room = now;
        } else if (now > slurm->last_room + QUOTA_PATIENCE) {
                submission->acceptance = ARRAY_FAILED;
                error_advise(&submission->failure, "go on with --resume once your other jobs have ended");
        }
}

static int note_array(void *context, cloche_error *error)
{
        cloche_batch *batch = context;
        struct slurm *slurm = batch->runner_state;
        const struct submission *submission = &slurm->submission;

        slurm->submitting = false;
        if (submission->acceptance == ARRAY_ABOVE_QUOTA)
                make_room(slurm);
        if (submission->acceptance != ARRAY_TAKEN)
                return 0;
        list_add(&batch->arena, &slurm->arrays,
                 (struct chunk_array){ submission->id, slurm->submitted, submission->count });
        for (size_t left = submission->count; left; left--)
                slurm->chunks.items[slurm->submitted++].state = CHUNK_QUEUED;
        slurm->array_size = MIN(2 * slurm->array_size, slurm->array_limit);
        slurm->last_room = clock_now();
        return arena_check(&batch->arena, 0, error);
}

int slurm_submit(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;

        if (!is_next_due(batch))
                return 0;
        slurm->submitting = true;
        slurm->submission = (struct submission){
                .errand = { .run = submit_array, .finish = note_array, .context = batch },
                .count = MIN(slurm->array_size, slurm->chunks.count - slurm->submitted),
        };
        return errands_send(&batch->errands, &slurm->submission.errand, error);
}
