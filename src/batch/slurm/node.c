/* One chunk of a batch, on its Slurm node. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/cpus.h"
#include "base/file.h"
#include "base/path.h"
#include "batch/cores.h"
#include "batch/slurm/exchange.h"
#include "batch/slurm/parcel.h"

/* A chunk whose submitter is gone must not hold its node. */
#define SUBMITTER_PATIENCE (120 * SECOND)

enum {
        LONGEST_PAUSE_MS = 500,
        /* No end follows the SIGCONT that resumes a suspended chunk. */
        WARNING_LASTS_MS = 5000,
};

struct node_run {
        struct exchange exchange;
        const char *name; /* the chunk's number */
        struct parcel parcel;
        cloche_secrets *secrets;
};

/* Signal descriptors. To end a chunk, Slurm sends SIGCONT to all of its processes and then SIGTERM, to the
 * innermost first. */
struct ending {
        int warning, stop;
};

static void node_release(struct node_run *node)
{
        close_fd(&node->exchange.fd);
        close_fd(&node->parcel.common.directory.logs);
        common_release(&node->parcel.common);
        cloche_secrets_free(node->secrets);
        parcel_release(&node->parcel);
}

static int await_box(struct node_run *node, int stop, struct buffer *box, cloche_error *error)
{
        const char *name = arena_format(&node->parcel.arena, "%s.box", node->name);
        const uint64_t deadline = clock_now() + SUBMITTER_PATIENCE;

        for (int pause = 5; exchange_get(&node->exchange, name, box, error) < 0; pause *= 2) {
                if (error->number != ENOENT)
                        return -1;
                if (clock_now() > deadline)
                        return fail(error, "the submitter does not answer; it must keep running");
                pause = MIN(pause, LONGEST_PAUSE_MS);
                if (poll(&(struct pollfd){ .fd = stop, .events = POLLIN }, 1, pause) > 0)
                        return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        }
        return 0;
}

static void key_pair_wipe(struct key_pair *keys)
{
        explicit_bzero(keys, sizeof *keys);
}

/* Publishes a key and waits for the parcel. */
static int receive(struct node_run *node, const char *path, int stop, cloche_error *error)
{
        scoped(key_pair_wipe) struct key_pair keys;
        scoped_buffer struct buffer box = { 0 };
        struct arena *arena = &node->parcel.arena;

        TRY(path_absolute(arena, NULL, path, &path, error));
        node->exchange.path = path_parent(arena, path);
        node->name = path_name(path);
        TRY(exchange_open(&node->exchange, error));
        TRY(key_pair_make(&keys, error));
        TRY(exchange_put(&node->exchange, arena_format(arena, "%s.key", node->name),
                         (struct bytes){ (char *)keys.public_key, sizeof keys.public_key }, error));
        TRY(await_box(node, stop, &box, error));
        return parcel_open(&node->parcel, buffer_bytes(&box), &keys, error);
}

static int unpack(struct node_run *node, cloche_error *error)
{
        struct common *common = &node->parcel.common;
        const char *logs = path_join(&node->parcel.arena, common->directory.path, LOGS_NAME);

        if ((common->directory.logs = open(logs, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot use %s", logs);
        if (!(node->secrets = cloche_secrets_new()))
                return fail_memory(error);
        list_each (secret, &node->parcel.secrets)
                TRY(cloche_secrets_bind(node->secrets, secret->name, secret->value, strlen(secret->value),
                                        error));
        list_each (variable, &node->parcel.environment)
                if ((variable->value ? setenv(variable->name, variable->value, true)
                                     : unsetenv(variable->name)) < 0)
                        return fail_memory(error);
        return common_prepare(common, node->secrets, error);
}

/* Files in memory, which stand in for the submitter's env files and variables. */
typedef LIST(int) stand_ins;

static void stand_ins_close(stand_ins *files)
{
        list_each (fd, files)
                close_fd(fd);
}

static int supply_imports(cloche_spec *spec, const struct parcel_launch *packed, struct arena *arena,
                          stand_ins *files, cloche_error *error)
{
        size_t supplied = 0;

        spec->secret_files = packed->secret_files;
        spec->knows_inherited = true;
        spec->inherited = packed->inherited;
        spec->umask = packed->umask;
        list_each (entry, &spec->entries) {
                if (!entry_imports(entry) || supplied == packed->imports.count)
                        continue;
                const char *text = packed->imports.items[supplied++];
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

/* Slurm was asked for so many processors, and may have confined the chunk to other ones than a job names. */
static void fit_processors(cloche_spec *spec)
{
        cpu_set_t wanted, usable, chosen = { 0 };

        if (!spec->cpus || !parse_cpus(spec->cpus, &wanted) ||
            sched_getaffinity(0, sizeof usable, &usable) < 0 || cpus_within(&wanted, &usable) ||
            CPU_COUNT(&usable) < CPU_COUNT(&wanted))
                return;
        for (int cpu = 0; CPU_COUNT(&chosen) < CPU_COUNT(&wanted); cpu++)
                if (CPU_ISSET(cpu, &usable))
                        CPU_SET(cpu, &chosen);
        spec->cpus = format_cpus(&spec->arena, &chosen);
}

/* Where Slurm does not confine its tasks, the chunk's number at least spreads them over the node. */
static void give_cores(const struct node_run *node, struct job *job)
{
        const uint64_t count = node->parcel.common.cores;
        const cpu_set_t usable = cores_usable(),
                        cores = cores_pick(&usable, count, count * strtoull(node->name, NULL, 10));

        cores_give(job, &cores);
}

static int fit_to_node(struct job *job, const struct parcel_job *packed, stand_ins *files,
                       cloche_error *error)
{
        cloche_spec *spec;

        for (size_t i = 0; i < packed->launches.count && (spec = job_spec_to_run(job, i)); i++) {
                fit_processors(spec);
                TRY(supply_imports(spec, &packed->launches.items[i], &job->spec->arena, files, error));
                job->fingerprint = (struct fingerprint){ .knows_env_files = true,
                                                         .env_files = packed->launches.items[i].env_files };
        }
        /* --resume compares an attempt with what the submitter sees. */
        return packed->description
                       ? json_parse(bytes_of(packed->description), "an attempt", 0, &job->description, error)
                       : 0;
}

static bool is_ending(struct ending signals)
{
        struct signalfd_siginfo received;
        bool warned = read(signals.warning, &received, sizeof received) > 0;

        return poll(&(struct pollfd){ .fd = signals.stop, .events = POLLIN }, 1,
                    warned ? WARNING_LASTS_MS : 0) > 0;
}

/* A worker that Slurm has signalled may well exit with 0, and has not done its work. */
static int mark_cancelled(json_t *result, cloche_error *error)
{
        static const char cause[] =
                "Slurm ended this job's chunk, as it does on scancel or at its --time limit";
        json_t *outcome = json_object_get(result, "outcome");
        json_t *changes = outcome ? json_pack("{ss ss}", "reason", "cancelled", "error", cause)
                                  : json_pack("{ss sn s{ss ss}}", "status", "failed", "metrics", "failure",
                                              "phase", "execute", "message", cause);

        json_object_del(result, "fingerprint");
        json_object_del(result, "verdict");
        return json_object_update_new(outcome ?: result, changes) < 0 ? fail_memory(error) : 0;
}

static int hand_in(struct node_run *node, const struct parcel_job *packed, json_t *result,
                   cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_result struct result amended = { 0 };
        const char *identity = json_string_value(json_object_get(result, "identity"));
        const char *name =
                arena_format(&arena, "%s.%td.result", node->name, packed - node->parcel.jobs.items);

        /* The node's programs may differ from the submitter's, which can compare only its own. */
        if (identity && !same(identity, packed->identity) &&
            json_object_set_new(result, "submitted_identity", json_string(packed->identity)) < 0)
                return fail_memory(error);
        TRY(arena_check(&arena, result_adopt(&amended, result, error), error));
        return exchange_put(&node->exchange, name, buffer_bytes(&amended.line), error);
}

static int run_job(struct node_run *node, const struct parcel_job *packed, struct ending signals,
                   cloche_error *error)
{
        const struct common *common = &node->parcel.common;
        scoped_job struct job job = NO_JOB;
        scoped(stand_ins_close) stand_ins files = { 0 };
        scoped_result struct result made = { 0 };
        scoped_json json_t *result = NULL;

        /* A line that was valid for the submitter may name a file that the node lacks. */
        if (job_parse(&job, common, bytes_of(packed->text), packed->place, &job.refusal) == 0) {
                TRY(fit_to_node(&job, packed, &files, error));
                if (common->cores)
                        give_cores(node, &job);
                TRY(common->kind->start(&job, common, error));
        }
        job_await(&job, (struct stops){ .cancel = signals.stop, .kill = -1 });

        const bool interrupted = (job.worker || job.task_runs) && is_ending(signals);
        TRY(common->kind->conclude(&job, common, &made, error));
        TRY(json_parse(buffer_bytes(&made.line), CLOCHE_RESULTS_NAME, 0, &result, error));
        if (interrupted)
                TRY(mark_cancelled(result, error));
        return hand_in(node, packed, result, error);
}

int cloche_batch_run_chunk(const char *path, int continued, int terminated, cloche_error *error)
{
        scoped(node_release) struct node_run node = { .exchange.fd = -1,
                                                      .parcel.common.directory = { .fd = -1, .logs = -1 } };
        const struct ending signals = { continued, terminated };
        cloche_error failure;

        if (receive(&node, path, terminated, &failure) < 0)
                return fail_with(error, &failure);
        TRY(unpack(&node, error));
        list_each (packed, &node.parcel.jobs)
                if (!is_ending(signals))
                        TRY(run_job(&node, packed, signals, error));
        return 0;
}
