/* From waiting jobs to job arrays. */
#include "batch/slurm.h"

#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "batch/cluster.h"
#include "plan/steps.h"

#define SCRIPT_NAME "task.sh"

enum {
        /* Slurm takes about a second to start a task, so many short jobs share one. */
        DEFAULT_CHUNK_COUNT = 200,
};

/* Its arguments are the program, the exchange folder and the number of the array's first task. */
static const char script[] = "#!/bin/sh\n"
                             "task=$2/$(($3 + SLURM_ARRAY_TASK_ID))\n"
                             "umask 077\n"
                             "exec 2>\"$task.log\"\n"
                             "exec \"$1\" batch --slurm-task \"$task\"\n";

int slurm_find_program(cloche_batch *batch, const char **program, cloche_error *error)
{
        /* The command knows its own process; a program that links the library is something else. */
        if (batch->slurm_program)
                *program = batch->slurm_program;
        else if (batch->is_command)
                *program = path_canonical(&batch->arena, "/proc/self/exe");
        else if (find_program(&batch->arena, "cloche", NULL, program, NULL) < 0)
                *program = NULL;
        return *program ? 0 : fail(error, "cannot find cloche for the nodes; name it with --slurm-program");
}

int slurm_begin(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->engine_state;
        const size_t waiting = batch->progress.total - batch->progress.skipped;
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

/* Each task of an array gets the same, so the largest job decides. */
static void ask_for_resources(const cloche_batch *batch, const struct chunk *first, size_t count,
                              struct arena *arena, string_list *arguments)
{
        uint64_t memory = 0;
        int cpus = 0;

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
}

/* The user's options beat those before them, and not those after. */
static string_list sbatch_arguments(const cloche_batch *batch, size_t count, struct arena *arena)
{
        const struct slurm *slurm = batch->engine_state;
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

/* One array at a time waits in the queue. Slurm limits each array by itself, so under -j one at a time runs.
 */
static bool is_next_due(const cloche_batch *batch)
{
        const struct slurm *slurm = batch->engine_state;

        if (batch->cancel_wanted || slurm->submitted == slurm->chunks.count)
                return false;
        list_each (chunk, &slurm->chunks)
                if (chunk->state == CHUNK_QUEUED || (batch->slots && chunk->state == CHUNK_RUNNING))
                        return false;
        return true;
}

int slurm_submit(cloche_batch *batch, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct slurm *slurm = batch->engine_state;
        const size_t count = MIN(slurm->array_limit, slurm->chunks.count - slurm->submitted);
        uint64_t array;

        if (!is_next_due(batch))
                return 0;

        string_list arguments = sbatch_arguments(batch, count, &arena);
        TRY(arena_check(&arena, 0, error));
        if (cluster_submit(&arguments, &array, error) < 0) {
                /* Slurm may have taken it all the same. */
                cluster_cancel(path_name(slurm->exchange.path), NULL);
                return -1;
        }
        for (size_t i = 0; i < count; i++)
                slurm->chunks.items[slurm->submitted++].state = CHUNK_QUEUED;
        list_add(&batch->arena, &slurm->arrays, array);
        return arena_check(&batch->arena, 0, error);
}
