/* An implementation works on a dataset, an evaluator judges its result, and a record says how both ran. */
#include "task/attempt.h"

#include "task/conceal.h"
#include "task/options.h"
#include "task/role.h"
#include "task/task.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "launch/worker.h"
#include "session/framing.h"

#define RECEIPT_SIZE_LIMIT (64 * MIB)

struct attempt {
        cloche_task *task;
        struct role *implementation, *evaluator;
        const char *data, *result;
        json_t *receipt, *answer, *metrics, *times;
        const char *data_hash;
        struct digest result_digest; /* empty until the result has passed inspection */
        int logs[2][2];              /* by role and stream */
};

static void attempt_release(struct attempt *attempt)
{
        json_decref(attempt->receipt);
        json_decref(attempt->answer);
        json_decref(attempt->metrics);
        json_decref(attempt->times);
        for (size_t i = 0; i < COUNT(attempt->logs); i++) {
                close_fd(&attempt->logs[i][0]);
                close_fd(&attempt->logs[i][1]);
        }
}

int receipt_read(struct arena *arena, const char *folder, json_t **receipt, const char **data_hash,
                 cloche_error *error)
{
        const char *path = path_join(arena, folder, RECEIPT_NAME);
        scoped_buffer struct buffer text = { 0 };
        const char *identity;
        int version;

        if (read_file(path, RECEIPT_SIZE_LIMIT, &text, error) < 0)
                return fail_advising(error, "name a folder that `cloche dataset` wrote");
        TRY(json_parse(buffer_bytes(&text), path, 0, receipt, error));
        if (json_unpack(*receipt, "{sissss}", "version", &version, "data_sha256", data_hash,
                        "materializer_identity", &identity) < 0 ||
            version != 1)
                return fail(error, "%s is not a receipt of version 1; make the dataset with `cloche dataset`",
                            path);
        return 0;
}

static int find_dataset(struct attempt *attempt, cloche_error *error)
{
        cloche_task *task = attempt->task;
        struct arena *arena = &task->arena;

        if (!task->dataset)
                return fail(error, "no dataset was given; name its folder with --dataset");
        TRY(receipt_read(arena, task->dataset, &attempt->receipt, &attempt->data_hash, error));

        const char *folder = path_canonical(arena, task->dataset),
                   *parent = path_canonical(arena, path_parent(arena, task->out));
        if (!folder || !parent)
                return fail_errno(error, "cannot use %s", folder ? task->out : task->dataset);
        attempt->data = path_join(arena, folder, "data");
        TRY(check_nameable(attempt->data, error));
        if (path_below(parent, attempt->data))
                return fail(error, "%s would change the dataset; give --out a place outside it", task->out);
        return 0;
}

static int check_dataset(struct attempt *attempt, cloche_error *error)
{
        cloche_task *task = attempt->task;

        TRY(conceal_evaluator(attempt->evaluator, attempt->implementation, attempt->data, attempt->result,
                              error));
        for (size_t i = 0; i < COUNT(task->roles); i++)
                TRY(guard_dataset(&task->roles[i], attempt->data, error));
        return task_verify(task, attempt->data, attempt->data_hash, CLOCHE_ERROR_REFUSED,
                           "differs from its receipt; restore it, or make the dataset again", error);
}

static const char *log_name(struct attempt *attempt, const struct role *role, cloche_stream stream)
{
        return arena_format(&attempt->task->arena, "logs/%s.%s", role->name,
                            stream == CLOCHE_STDOUT ? "stdout" : "stderr");
}

static int start_role(struct attempt *attempt, struct role *role, cloche_error *error)
{
        cloche_task *task = attempt->task;

        for (cloche_stream stream = CLOCHE_STDOUT; stream <= CLOCHE_STDERR; stream++) {
                const char *name = log_name(attempt, role, stream);
                int *log = &attempt->logs[role - task->roles][stream - CLOCHE_STDOUT];

                *log = openat(task->folder.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
                if (*log < 0 || fchmod(*log, 0600) < 0)
                        return fail_errno(error, "cannot create %s/%s", task->out, name);
                role->spec->streams[stream] = *log;
        }
        role_grant(role, attempt->data, DATASET_PLACEHOLDER, false);
        role_grant(role, attempt->result, RESULT_PLACEHOLDER, role == attempt->implementation);
        return role_start(task, role, error);
}

static int start(struct attempt *attempt, cloche_error *error)
{
        TRY(role_own(attempt->implementation, attempt->result, error));
        TRY(role_pass_parameters(attempt->task, attempt->implementation, error));
        return start_role(attempt, attempt->implementation, error);
}

static int prepare(struct attempt *attempt, cloche_error *error)
{
        return role_call(attempt->implementation,
                         json_pack("{ssssso}", "method", "prepare", "dataset_dir", attempt->data,
                                   "parameters", task_parameters(attempt->task)),
                         NULL, error);
}

static int execute(struct attempt *attempt, cloche_error *error)
{
        struct role *role = attempt->implementation;

        if (!role->session)
                return role_finish(role, error);
        TRY(role_call(role, json_pack("{ssss}", "method", "execute", "result_dir", attempt->result),
                      &attempt->answer, error));
        json_object_del(attempt->answer, "id");
        json_object_del(attempt->answer, "ok");
        return 0;
}

static int shut_down(struct attempt *attempt, cloche_error *error)
{
        return attempt->implementation->session ? role_finish(attempt->implementation, error) : 0;
}

/* In the trusted profile nothing keeps a role from changing the data, so it is hashed again. */
static int check_dataset_again(struct attempt *attempt, cloche_error *error)
{
        return task_verify(attempt->task, attempt->data, attempt->data_hash, CLOCHE_ERROR_PROTOCOL,
                           "was changed during the attempt; make the dataset again", error);
}

static int inspect(struct attempt *attempt, cloche_error *error)
{
        struct digest digest;

        TRY(task_inspect(attempt->task, attempt->result, &digest, error));
        attempt->result_digest = digest;
        return check_dataset_again(attempt, error);
}

/* The evaluator's log cannot be used: it may be cut, and a redaction marker in place of digits is not
 * JSON. */
static void capture_printed_metrics(struct attempt *attempt)
{
        cloche_worker *worker = attempt->evaluator->worker;

        worker->streams.outputs.each[0].raw = &attempt->task->printed_metrics;
        worker->streams.outputs.each[0].raw_limit = CLOCHE_LONGEST_LINE;
}

static int read_printed_metrics(struct attempt *attempt, cloche_error *error)
{
        static const char name[] = "its standard output";
        const struct buffer *text = &attempt->task->printed_metrics;

        TRY(buffer_check(text, error));
        if (text->size > CLOCHE_LONGEST_LINE)
                error_set(error, 0, "%s is above the limit of 1 MiB", name);
        else if (filter_parse(&attempt->task->filter, buffer_bytes(text), name, &attempt->metrics, error) ==
                 0)
                return 0;
        /* The cause is left out, as for a framing error, because it would tell something about the text. */
        else if (attempt->task->filter.all)
                error_set(error, 0, "%s is not JSON", name);
        error_classify(error, CLOCHE_ERROR_PROTOCOL);
        return fail_advising(error, "print the metrics alone there, and the rest to standard error");
}

static int evaluate(struct attempt *attempt, cloche_error *error)
{
        struct role *role = attempt->evaluator;
        scoped_json json_t *answer = NULL;

        TRY(start_role(attempt, role, error));
        if (!role->session)
                capture_printed_metrics(attempt);
        TRY(role_call(role,
                      json_pack("{ssssss}", "method", "evaluate", "dataset_dir", attempt->data, "result_dir",
                                attempt->result),
                      &answer, error));
        TRY(role_finish(role, error));
        if (role->session)
                attempt->metrics = json_incref(json_object_get(answer, "metrics"));
        else
                TRY(read_printed_metrics(attempt, error));
        if (!json_is_object(attempt->metrics))
                return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                               "the evaluator must give \"metrics\" as a JSON object");

        if (task_verify(attempt->task, attempt->result, attempt->result_digest.hex, CLOCHE_ERROR_PROTOCOL,
                        "was changed; an evaluator may only read it", error) == 0)
                return check_dataset_again(attempt, error);
        *attempt->result_digest.hex = '\0';
        return -1;
}

static const struct phase {
        const char *name;
        int (*run)(struct attempt *attempt, cloche_error *error);
} phases[] = {
        { "start", start },        { "prepare", prepare }, { "execute", execute },
        { "shutdown", shut_down }, { "inspect", inspect }, { "evaluate", evaluate },
};

/* Gives the one that failed, or NULL. */
static const struct phase *run_phases(struct attempt *attempt, cloche_error *error)
{
        for (const struct phase *phase = phases; phase < phases + COUNT(phases); phase++) {
                uint64_t began = clock_now();
                int result = phase->run(attempt, error);

                if (json_object_set_new(attempt->times, phase->name,
                                        json_integer((json_int_t)(clock_now() - began))) < 0)
                        result = fail_memory(error);
                if (result < 0)
                        return phase;
        }
        return NULL;
}

/* A plain program is started in one phase and waited for in the next. Neither phase is the program's own
 * time, since the sandbox is still being built when the first ends. */
static void correct_plain_times(struct attempt *attempt)
{
        const struct role *role = attempt->implementation;
        json_t *start = json_object_get(attempt->times, "start"),
               *execute = json_object_get(attempt->times, "execute");
        const cloche_result *result = execute && !role->session ? cloche_worker_result(role->worker) : NULL;

        if (!result)
                return;
        json_integer_set(start, MAX(0, json_integer_value(start) + json_integer_value(execute) -
                                               (json_int_t)result->wall_ns));
        json_integer_set(execute, (json_int_t)result->wall_ns);
}

/* Takes over `failure`. */
static int publish(struct attempt *attempt, json_t *failure, cloche_error *error)
{
        const bool succeeded = json_is_null(failure);

        correct_plain_times(attempt);
        // clang-format off
        return task_publish(attempt->task, json_pack("{si ss so sO sO* so s{ss sO} ss? sO sO sO}",
                "version", 1,
                "status", succeeded ? "succeeded" : "failed",
                "failure", failure,
                "metrics", succeeded ? attempt->metrics : json_null(),
                "answer", attempt->answer,
                "parameters", task_public_parameters(attempt->task),
                "dataset",
                        "data_sha256", attempt->data_hash,
                        "materializer_identity", json_object_get(attempt->receipt, "materializer_identity"),
                "result_sha256", *attempt->result_digest.hex ? attempt->result_digest.hex : NULL,
                "phase_times_ns", attempt->times,
                "implementation", role_record(attempt->implementation),
                "evaluator", role_record(attempt->evaluator)), error);
        // clang-format on
}

/* Always fails: with `cause`, once the folder has appeared. */
static int publish_failure(struct attempt *attempt, const char *phase, cloche_error *cause,
                           cloche_error *error)
{
        cloche_task *task = attempt->task;

        role_stop(attempt->implementation);
        role_stop(attempt->evaluator);
        task_tidy_error(task, cause);
        /* What has not passed inspection may hold a secret. */
        if (!*attempt->result_digest.hex)
                TRY(folder_add(&task->folder, "result", error));
        TRY(publish(attempt, json_pack("{ssss}", "phase", phase, "message", cause->message), error));
        error_prefix(cause, "the attempt failed in phase %s", phase);
        error_advise(cause, "see %s/logs", task->out);
        return fail_with(error, cause);
}

static int run(cloche_task *task, cloche_error *error)
{
        scoped(attempt_release) struct attempt attempt = { task, &task->roles[0], &task->roles[1],
                                                           .times = json_object(),
                                                           .logs = { { -1, -1 }, { -1, -1 } } };
        cloche_error cause;

        TRY(find_dataset(&attempt, error));
        TRY(task_begin(task, "result", &attempt.result, error));
        TRY(roles_prepare(task, attempt.data, attempt.result, error));
        TRY(check_dataset(&attempt, error));
        TRY(folder_add(&task->folder, "logs", error));

        const struct phase *failed = run_phases(&attempt, &cause);
        return failed ? publish_failure(&attempt, failed->name, &cause, error)
                      : publish(&attempt, json_null(), error);
}

cloche_task *cloche_attempt_new(void)
{
        static const struct task_kind kind = { "attempt.json", attempt_options, run };

        return task_new(&kind);
}
