#include "batch/task.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/path.h"

/* A task whose submitter is gone must not hold its node. */
#define SUBMITTER_PATIENCE (120 * SECOND)

enum {
        LONGEST_PAUSE_MS = 500,
        /* No end follows the SIGCONT that resumes a suspended task. */
        WARNING_LASTS_MS = 5000,
};

void task_release(struct task *task)
{
        close_fd(&task->exchange.fd);
        close_fd(&task->parcel.common.directory.logs);
        digest_cache_free(task->parcel.common.launch.digests);
        matcher_free(task->matcher);
        cloche_secrets_free(task->secrets);
        parcel_release(&task->parcel);
}

static int await_box(struct task *task, struct buffer *box, cloche_error *error)
{
        const char *name = arena_format(&task->parcel.arena, "%s.box", task->name);
        const uint64_t deadline = clock_now() + SUBMITTER_PATIENCE;

        for (int pause = 5; exchange_get(&task->exchange, name, box, error) < 0; pause *= 2) {
                if (error->number != ENOENT)
                        return -1;
                if (clock_now() > deadline)
                        return fail(error, "the submitter does not answer; it must keep running");
                poll(NULL, 0, pause = MIN(pause, LONGEST_PAUSE_MS));
        }
        return 0;
}

static void key_pair_wipe(struct key_pair *keys)
{
        explicit_bzero(keys, sizeof *keys);
}

int task_receive(struct task *task, const char *path, cloche_error *error)
{
        scoped(key_pair_wipe) struct key_pair keys;
        scoped_buffer struct buffer box = { 0 };
        struct arena *arena = &task->parcel.arena;

        TRY(path_absolute(arena, NULL, path, &path, error));
        task->exchange.path = path_parent(arena, path);
        task->name = path_name(path);
        TRY(exchange_open(&task->exchange, error));
        TRY(key_pair_make(&keys, error));
        TRY(exchange_put(&task->exchange, arena_format(arena, "%s.key", task->name),
                         (struct bytes){ (char *)keys.public_key, sizeof keys.public_key }, error));
        TRY(await_box(task, &box, error));
        return parcel_open(&task->parcel, buffer_bytes(&box), &keys, error);
}

static int unpack(struct task *task, cloche_error *error)
{
        struct common *common = &task->parcel.common;
        const char *logs = path_join(&task->parcel.arena, common->directory.path, LOGS_NAME);

        if ((common->directory.logs = open(logs, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot use %s", logs);
        if (!(task->secrets = cloche_secrets_new()))
                return fail_memory(error);
        list_each (secret, &task->parcel.secrets)
                TRY(cloche_secrets_bind(task->secrets, secret->name, secret->value, strlen(secret->value),
                                        error));
        return common_prepare(common, task->secrets, &task->matcher, error);
}

/* Files in memory, which stand in for the submitter's env files and variables. */
typedef LIST(int) stand_ins;

static void stand_ins_close(stand_ins *files)
{
        list_each (fd, files)
                close_fd(fd);
}

static int supply_imports(struct batch_job *job, const struct parcel_job *packed, stand_ins *files,
                          cloche_error *error)
{
        struct arena *arena = &job->spec->arena;

        job->fingerprint.env_files = packed->env_files;
        job->spec->secret_files = packed->secret_files;
        list_each (entry, &job->spec->entries) {
                if (!entry_imports(entry) || files->count == packed->imports.count)
                        continue;
                const char *text = packed->imports.items[files->count];
                scoped_fd int fd = memfd_create("imports", MFD_CLOEXEC);

                if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
                        return fail_errno(error, "cannot keep the imported values");
                entry->kind = ENTRY_ENV_FILE;
                entry->value = arena_format(arena, "/proc/self/fd/%d", fd);
                list_add(arena, files, fd);
                TRY(arena_check(arena, 0, error));
                take_fd(&fd);
        }
        return 0;
}

static void await_worker(struct batch_job *job, int stop)
{
        struct pollfd events[] = { { .fd = cloche_worker_fd(job->worker), .events = POLLIN },
                                   { .fd = stop, .events = POLLIN } };

        while (cloche_poll(job->worker, 0, &job->refusal) == 0)
                if (poll(events, COUNT(events), -1) > 0 && events[1].revents) {
                        cloche_cancel(job->worker);
                        events[1].fd = -1;
                }
}

static bool is_ending(struct task_signals signals)
{
        struct signalfd_siginfo received;
        bool warned = read(signals.warning, &received, sizeof received) > 0;

        return poll(&(struct pollfd){ .fd = signals.stop, .events = POLLIN }, 1,
                    warned ? WARNING_LASTS_MS : 0) > 0;
}

/* A worker that Slurm has signalled may well exit with 0, and has not done its work. */
static int mark_cancelled(json_t *result, cloche_error *error)
{
        json_t *changes =
                json_pack("{ssss}", "reason", "cancelled", "error",
                          "Slurm ended this job's task, as it does on scancel or at its --time limit");

        json_object_del(result, "fingerprint");
        return json_object_update_new(json_object_get(result, "outcome"), changes) < 0 ? fail_memory(error)
                                                                                       : 0;
}

static int hand_in(struct task *task, const struct parcel_job *packed, json_t *result, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer line = { 0 };
        const char *identity = json_string_value(json_object_get(result, "identity"));
        const char *name =
                arena_format(&arena, "%s.%td.result", task->name, packed - task->parcel.jobs.items);

        /* The node's programs may differ from the submitter's, which can compare only its own. */
        if (identity && !same(identity, packed->identity) &&
            json_object_set_new(result, "submitted_identity", json_string(packed->identity)) < 0)
                return fail_memory(error);
        TRY(arena_check(&arena, result_write(result, &line, error), error));
        return exchange_put(&task->exchange, name, buffer_bytes(&line), error);
}

static int run_job(struct task *task, const struct parcel_job *packed, struct task_signals signals,
                   cloche_error *error)
{
        const struct common *common = &task->parcel.common;
        scoped_job struct batch_job job = NO_JOB;
        scoped(stand_ins_close) stand_ins files = { 0 };

        /* A line that was valid for the submitter may name a file that the node lacks. */
        if (job_parse(&job, common, bytes_of(packed->text), &packed->ticket, &job.refusal) == 0) {
                TRY(supply_imports(&job, packed, &files, error));
                TRY(job_start(&job, common, error));
        }
        if (job.worker)
                await_worker(&job, signals.stop);

        const bool interrupted = job.worker && is_ending(signals);
        scoped_json json_t *result = job_result(&job, common);
        if (interrupted)
                TRY(mark_cancelled(result, error));
        return hand_in(task, packed, result, error);
}

int task_run(struct task *task, struct task_signals signals, cloche_error *error)
{
        TRY(unpack(task, error));
        list_each (packed, &task->parcel.jobs)
                if (!is_ending(signals))
                        TRY(run_job(task, packed, signals, error));
        return 0;
}
