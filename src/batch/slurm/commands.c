#include "batch/slurm/commands.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/process.h"
#include "plan/program.h"

#define OUTPUT_LIMIT (64 * MIB)

static string_list command_environment(struct arena *arena)
{
        static const char *const passed[] = { "SLURM_CONF",     "SLURM_CONF_SERVER", "SLURM_CLUSTERS",
                                              "SBATCH_ACCOUNT", "SBATCH_PARTITION",  "SBATCH_QOS" };
        string_list environment = { 0 };

        list_add(arena, &environment, "PATH=/usr/bin:/bin");
        for (size_t i = 0; i < COUNT(passed); i++)
                if (getenv(passed[i]))
                        list_add(arena, &environment,
                                 arena_format(arena, "%s=%s", passed[i], getenv(passed[i])));
        list_add(arena, &environment, NULL);
        return environment;
}

static int read_back(int fd, const char *program, struct buffer *text, cloche_error *error)
{
        lseek(fd, 0, SEEK_SET);
        TRY(read_stream(fd, program, OUTPUT_LIMIT, text, error));
        return buffer_check(text, error);
}

static int fail_with_complaint(const char *program, struct buffer *complaint, cloche_error *error)
{
        struct bytes text = bytes_trim(buffer_bytes(complaint));

        for (char *at = complaint->data; (at = strchr(at, '\n'));)
                *at = ' ';
        return fail_as(error, CLOCHE_ERROR_SYSTEM, "%s failed: %.*s", program,
                       (int)MIN(text.size, sizeof error->message), text.data);
}

/* False if `stop` has become readable first, and the process was killed. */
static bool await_exit(int process, int stop)
{
        struct pollfd events[] = { { .fd = process, .events = POLLIN }, { .fd = stop, .events = POLLIN } };

        if (process < 0 || TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0 || events[0].revents)
                return true;
        process_signal(process, SIGKILL);
        return false;
}

/* `arguments` start with the program's name and end with NULL. */
static int run(const char *const *arguments, int stop, struct buffer *output, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer complaint = { 0 };
        scoped_fd int out = memfd_create("output", MFD_CLOEXEC), err = memfd_create("errors", MFD_CLOEXEC);
        struct process_start start = { .arguments = arguments,
                                       .environment = command_environment(&arena).items,
                                       .fds = (int[]){ -1, out, err },
                                       .fd_count = 3 };
        int process;

        if (out < 0 || err < 0)
                return fail_errno(error, "cannot run %s", *arguments);
        if (find_program(&arena, *arguments, NULL, &start.path, NULL) < 0)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                               "cannot find %s; put Slurm's commands in PATH", *arguments);
        TRY(arena_check(&arena, 0, error));
        TRY(process_spawn(&start, &process, error));

        const bool whole = await_exit(process, stop);
        int status = process_reap(&process);
        if (!whole)
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        TRY(read_back(err, *arguments, &complaint, error));
        /* A host that reaps every child leaves only the complaint to go by. */
        if (status > 0 || (status < 0 && strstr(complaint.data, "error")))
                return fail_with_complaint(*arguments, &complaint, error);
        return read_back(out, *arguments, output, error);
}

/* SIZE_MAX if the configuration does not have it. */
static size_t configured(const char *configuration, const char *key)
{
        const char *place = strstr(configuration, key), *value = place ? strchr(place, '=') : NULL;

        return value ? strtoull(value + 1, NULL, 10) : SIZE_MAX;
}

int cluster_array_limit(size_t *limit, cloche_error *error)
{
        scoped_buffer struct buffer output = { 0 };

        TRY(run((const char *[]){ "scontrol", "show", "config", NULL }, -1, &output, error));
        *limit = MIN(configured(buffer_bytes(&output).data, "\nMaxArraySize"),
                     configured(buffer_bytes(&output).data, "max_array_tasks"));
        return *limit ? 0
                      : fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                                "this cluster has job arrays turned off; ask for a MaxArraySize above 0");
}

/* sbatch names the limit, as in AssocMaxSubmitJobLimit. The other text is its last word on MaxJobCount. */
static bool names_quota(const char *complaint)
{
        return strstr(complaint, "SubmitJob") || strstr(complaint, "Resource temporarily unavailable");
}

enum acceptance cluster_submit(const string_list *arguments, uint64_t *array, cloche_error *error)
{
        scoped_buffer struct buffer output = { 0 };

        if (run(arguments->items, -1, &output, error) < 0) {
                if (names_quota(error->message))
                        return ARRAY_ABOVE_QUOTA;
                error_advise(error, "check each --slurm-option, and the jobs' memory and cpus");
                return ARRAY_FAILED;
        }
        if ((*array = strtoull(buffer_bytes(&output).data, NULL, 10)))
                return ARRAY_TAKEN;
        error_set(error, 0, "sbatch has given no job id; check that each --slurm-option has its value");
        return ARRAY_FAILED;
}

static enum phase phase_of(const char *state)
{
        static const char *const ends[] = { "BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
                                            "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT" };

        for (size_t i = 0; i < COUNT(ends); i++)
                if (same(state, ends[i]))
                        return PHASE_ENDED;
        return same(state, "COMPLETING") ? PHASE_ENDING : PHASE_LIVE;
}

/* Slurm keeps a chunk queued that asks for more than it can ever get. With several partitions, the reason
 * holds for just one of them. */
static bool is_for_good(const char *reason, const char *partitions)
{
        /* Each is a reason or a part of several. Limits on one job or node last; those on a user or a group
         * pass as other jobs end. InvalidAccount also shows for a moment on a job that is fine. */
        static const char *const lasting[] = {
                "AccountNotAllowed",
                "BadConstraints",
                "InvalidQOS",
                "MaxMemPerLimit",
                "PartitionConfig",
                "PartitionMaxNodes",
                "PartitionMinNodes",
                "PartitionTimeLimit",
                "PerJob",
                "PerNode",
                "QOSMin",
                "QOSNotAllowed",
        };

        for (size_t i = 0; i < COUNT(lasting); i++)
                if (strstr(reason, lasting[i]))
                        return !strchr(partitions, ',');
        return same(reason, "DependencyNeverSatisfied") || same(reason, "ReservationDeleted");
}

int cluster_query(const char *name, int stop, struct arena *arena, chunk_statuses *statuses,
                  cloche_error *error)
{
        scoped_buffer struct buffer output = { 0 };

        TRY(run((const char *[]){ "squeue", "--noheader", "--all", "--array", "--states=all",
                                  "--format=%F %K %T %P %r", "--name", name, NULL },
                stop, &output, error));
        for (char *rest = output.data, *line; (line = strsep(&rest, "\n"));) {
                const char *array = strsep(&line, " "), *index = strsep(&line, " "),
                           *state = strsep(&line, " "), *partitions = strsep(&line, " ");
                struct chunk_status status;

                if (!line || !parse_count(array, &status.array) || !parse_count(index, &status.index))
                        continue;
                status.state = arena_string(arena, state);
                status.phase = phase_of(state);
                status.obstacle = same(state, "PENDING") && is_for_good(line, partitions)
                                          ? arena_string(arena, line)
                                          : NULL;
                list_add(arena, statuses, status);
        }
        return arena_check(arena, 0, error);
}

int cluster_cancel(const char *name, int stop, cloche_error *error)
{
        scoped_buffer struct buffer output = { 0 };

        return run((const char *[]){ "scancel", "--quiet", "--name", name, NULL }, stop, &output, error);
}
