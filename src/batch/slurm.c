/* Runs jobs on Slurm: answers its tasks, takes their results, and notices those that are lost. */
#include "batch/slurm.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/path.h"
#include "batch/cluster.h"
#include "batch/parcel.h"

/* A shared file system tells of no change, so the exchange folder is polled. */
#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)

/* The controller serves everybody, and is asked less often as the batch goes on. */
#define SHORTEST_QUERY_PAUSE SECOND
#define LONGEST_QUERY_PAUSE (30 * SECOND)
#define CONTROLLER_PATIENCE (600 * SECOND)

enum {
        LARGEST_ARRAY = 1000,
        QUERY_PAUSES_PER_AGE = 20,
};

static int slurm_prepare(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = arena_allocate(&batch->arena, sizeof *slurm);
        struct epoll_event due = { .events = EPOLLIN, .data.ptr = slurm };

        if (!slurm)
                return fail_memory(error);
        *slurm = (struct slurm){ .exchange.fd = -1,
                                 .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                                 .began = clock_now(),
                                 .last_answer = clock_now() };
        batch->engine_state = slurm;
        if (slurm->timer < 0 || epoll_ctl(batch->events, EPOLL_CTL_ADD, slurm->timer, &due) < 0)
                return fail_errno(error, "cannot watch the jobs");
        TRY(slurm_find_program(batch, &slurm->program, error));
        TRY(cluster_array_limit(&slurm->array_limit, error));
        slurm->array_limit = MIN(slurm->array_limit, LARGEST_ARRAY);
        return 0;
}

/* A task runs its jobs in turn. */
static void note_progress(cloche_batch *batch, struct chunk *chunk)
{
        struct slurm *slurm = batch->engine_state;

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

static int report_loss(cloche_batch *batch, struct ticket *ticket, const cloche_error *cause,
                       cloche_error *error)
{
        scoped_job struct batch_job job = NO_JOB;

        job_load(&job, batch, ticket, &job.refusal);

        scoped_json json_t *result =
                result_of_loss(&job, &batch->common, batch->cancelled ? "cancelled" : "launch_failed", cause);
        return batch_report(batch, ticket, result, error);
}

static int pack_job(cloche_batch *batch, struct ticket *ticket, struct parcel *parcel, cloche_error *error)
{
        scoped_job struct batch_job job = NO_JOB;
        scoped_buffer struct buffer text = { 0 };
        cloche_error refusal;

        TRY(ticket_text(batch, ticket, &text, error));
        if (job_load(&job, batch, ticket, &refusal) < 0 ||
            parcel_add(parcel, &job, buffer_bytes(&text), ticket, &refusal) < 0)
                return report_loss(batch, ticket, &refusal, error);
        return 0;
}

/* Each task is answered once. */
static int on_key(void *context, uint64_t task, struct bytes key, cloche_error *error)
{
        cloche_batch *batch = context;
        struct slurm *slurm = batch->engine_state;
        struct chunk *chunk = task < slurm->submitted ? &slurm->chunks.items[task] : NULL;
        scoped_parcel struct parcel parcel = { 0 };
        scoped_buffer struct buffer box = { 0 };
        char name[32];

        if (!chunk || chunk->state != CHUNK_QUEUED || batch->cancel_wanted)
                return 0;
        parcel_begin(&parcel, &batch->common);
        for (struct ticket *ticket = chunk->first; ticket < chunk->end; ticket++)
                if (ticket->state == JOB_WAITING)
                        TRY(pack_job(batch, ticket, &parcel, error));
        TRY(parcel_seal(&parcel, key, &box, error));
        snprintf(name, sizeof name, "%ju.box", task);
        chunk->state = CHUNK_RUNNING;
        note_progress(batch, chunk);
        return exchange_put(&slurm->exchange, name, buffer_bytes(&box), error);
}

static int on_result(void *context, uint64_t task, struct bytes line, cloche_error *error)
{
        cloche_batch *batch = context;
        struct slurm *slurm = batch->engine_state;
        struct chunk *chunk = task < slurm->submitted ? &slurm->chunks.items[task] : NULL;
        scoped_json json_t *result = NULL;

        /* A damaged one counts as lost when its task ends. */
        if (json_parse(line, RESULTS_NAME, 0, &result, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        struct ticket *ticket = ticket_find(batch, json_string_value(json_object_get(result, "name")) ?: "");
        if (!chunk || chunk->state != CHUNK_RUNNING || !ticket || ticket->state == JOB_DONE)
                return 0;
        TRY(batch_report(batch, ticket, result, error));
        note_progress(batch, chunk);
        return 0;
}

/* Gives each job that the task has left unfinished a result, but for those that cancelling kept from
 * starting. */
static int lose_chunk(cloche_batch *batch, size_t task, const char *state, cloche_error *error)
{
        struct slurm *slurm = batch->engine_state;
        struct chunk *chunk = &slurm->chunks.items[task];
        scoped_buffer struct buffer log = { 0 };
        cloche_error cause;
        char name[32];

        snprintf(name, sizeof name, "%zu.log", task);
        bool has_log = exchange_get(&slurm->exchange, name, &log, NULL) == 0;
        struct bytes complaint = bytes_trim(buffer_bytes(&log));
        error_set(&cause, 0, "the Slurm task %ju_%zu ended (%s) without this job's result%s%.*s",
                  slurm->arrays.items[task / slurm->array_limit], task % slurm->array_limit, state,
                  complaint.size ? ": " : "", (int)MIN(complaint.size, sizeof cause.message), complaint.data);
        if (!has_log && same(state, "FAILED"))
                error_advise(&cause, "the nodes must share the output directory");

        for (struct ticket *ticket = chunk->first; ticket < chunk->end; ticket++)
                if (ticket->state == JOB_STARTED || (ticket->state == JOB_WAITING && !batch->cancelled))
                        TRY(report_loss(batch, ticket, &cause, error));
        chunk->first = chunk->end;
        note_progress(batch, chunk);
        return 0;
}

/* One for each task that was submitted, or NULL. What Slurm has forgotten has ended. */
static struct task_status *by_task(const struct slurm *slurm, const task_statuses *known, struct arena *arena)
{
        struct task_status *statuses = arena_allocate(arena, slurm->submitted * sizeof *statuses);

        list_each (status, known)
                for (size_t i = 0; statuses && i < slurm->arrays.count; i++)
                        if (slurm->arrays.items[i] == status->array &&
                            i * slurm->array_limit + status->index < slurm->submitted)
                                statuses[i * slurm->array_limit + status->index] = *status;
        return statuses;
}

/* What can still run is left to finish first. */
static int check_obstacles(const task_statuses *known, cloche_error *error)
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
                    "Slurm can never start the tasks (%s); check each --slurm-option, and the jobs' memory "
                    "and cpus",
                    obstacle);
}

static int find_losses(cloche_batch *batch, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct slurm *slurm = batch->engine_state;
        task_statuses known = { 0 };

        if (cluster_query(path_name(slurm->exchange.path), &arena, &known, error) < 0)
                return batch->cancelled || clock_now() > slurm->last_answer + CONTROLLER_PATIENCE ? -1 : 0;
        slurm->last_answer = clock_now();

        const struct task_status *statuses = by_task(slurm, &known, &arena);
        TRY(arena_check(&arena, 0, error));
        /* After the query, so that all that an ended task wrote is seen. */
        TRY(exchange_collect(&slurm->exchange, ".result", on_result, batch, error));
        for (size_t i = 0; i < slurm->submitted; i++) {
                struct chunk *chunk = &slurm->chunks.items[i];

                if (chunk->state == CHUNK_OVER || statuses[i].phase == PHASE_LIVE)
                        continue;
                if (!chunk->ending_since)
                        chunk->ending_since = slurm->last_answer;
                if (statuses[i].phase == PHASE_ENDED ||
                    slurm->last_answer > chunk->ending_since + ENDING_PATIENCE)
                        TRY(lose_chunk(batch, i, statuses[i].state ? statuses[i].state : "gone", error));
        }
        return batch->cancelled ? 0 : check_obstacles(&known, error);
}

static int slurm_handle(cloche_batch *batch, void *source, cloche_error *error)
{
        struct slurm *slurm = source;
        const uint64_t now = clock_now();
        int keys, results;

        TRY(keys = exchange_collect(&slurm->exchange, ".key", on_key, batch, error));
        TRY(results = exchange_collect(&slurm->exchange, ".result", on_result, batch, error));
        slurm->pause = keys || results ? SHORTEST_PAUSE : MIN(slurm->pause + SHORTEST_PAUSE, LONGEST_PAUSE);
        if (now < slurm->next_query && !batch->cancelled)
                return 0;
        slurm->next_query = now + MIN(SHORTEST_QUERY_PAUSE + (now - slurm->began) / QUERY_PAUSES_PER_AGE,
                                      LONGEST_QUERY_PAUSE);
        return find_losses(batch, error);
}

static int slurm_advance(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->engine_state;
        struct itimerspec next = { .it_value.tv_nsec = (long)MAX(slurm->pause, SHORTEST_PAUSE) }, left;

        if (!slurm->exchange.path)
                TRY(slurm_begin(batch, error));
        TRY(slurm_submit(batch, error));
        if (timerfd_gettime(slurm->timer, &left) < 0 ||
            (!left.it_value.tv_nsec && timerfd_settime(slurm->timer, 0, &next, NULL) < 0))
                return fail_errno(error, "cannot watch the jobs");
        return slurm->over == slurm->submitted;
}

static int slurm_cancel(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->engine_state;

        slurm->pause = LONGEST_PAUSE / 2;
        return slurm->over < slurm->submitted ? cluster_cancel(path_name(slurm->exchange.path), error) : 0;
}

/* While tasks may still hand in results, the folder stays for the next run to recover them. */
static void slurm_release(cloche_batch *batch)
{
        struct slurm *slurm = batch->engine_state;

        if (slurm->over < slurm->submitted)
                slurm_cancel(batch, NULL);
        else if (slurm->exchange.fd >= 0)
                exchange_remove(&slurm->exchange);
        close_fd(&slurm->exchange.fd);
        close_fd(&slurm->timer);
}

const struct batch_engine engine_slurm = {
        .name = "slurm",
        .prepare = slurm_prepare,
        .handle = slurm_handle,
        .advance = slurm_advance,
        .cancel = slurm_cancel,
        .release = slurm_release,
};
