#include "batch/suite/attempts.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/path.h"
#include "base/places.h"
#include "base/tree.h"
#include "batch/suite/roles.h"
#include "task/state.h"

static json_t *member(const struct job *job, const char *object, const char *key)
{
        return json_object_get(json_object_get(job->settings, object), key);
}

static const char *text_of(const struct job *job, const char *object, const char *key)
{
        return json_string_value(member(job, object, key));
}

static int parse(struct job *job, const struct common *common, struct bytes text, struct job_place place,
                 cloche_error *error)
{
        job->line = place.line;
        if (!(job->spec = cloche_spec_new()))
                return fail_memory(error);
        TRY(json_parse(text, "an attempt", 0, &job->settings, error));
        job->name = json_string_value(json_object_get(job->settings, "name"));
        job->named = true;
        job->repeats_another = json_is_true(member(job, "suite", "warmup")) ||
                               json_integer_value(member(job, "suite", "repeat")) > 1;
        TRY(roles_load(job, cloche_attempt_new(), job->settings, common, error));

        cloche_task *task = job->task;
        const cloche_spec *implementation = task->roles[0].spec, *evaluator = task->roles[1].spec;
        task->dataset = text_of(job, "dataset", "folder");
        task->out = path_join(&task->arena, common->directory.path, text_of(job, "suite", "folder"));
        /* What the scheduler keeps free for it. Its roles run one after the other. */
        job->spec->limits[LIMIT_MEMORY] =
                MAX(implementation->limits[LIMIT_MEMORY], evaluator->limits[LIMIT_MEMORY]);
        job->spec->cpus = implementation->cpus;
        job->spec->stage = implementation->stage;
        return arena_check(&task->arena, 0, error);
}

static int resolve_roles(struct job *job, const struct common *common, cloche_error *error)
{
        return roles_resolve(job, path_join(&job->task->arena, job->task->dataset, "data"), common, error);
}

static int identify(struct job *job, const struct common *common, json_t **description, cloche_error *error)
{
        struct digest digest;
        struct first_role first;

        TRY(resolve_roles(job, common, error));
        TRY(roles_fingerprint(job, text_of(job, "dataset", "data_sha256"), common, &digest, &first, error));
        // clang-format off
        *description = json_pack("{ss+ ss sb}",
                "identity", "cloche1-attempt-", digest.hex,
                "implementation_identity", first.identity,
                "has_other_files", first.has_other_files);
        // clang-format on
        return *description ? 0 : fail_memory(error);
}

/* Removes an earlier attempt's folder, just as a job that runs again overwrites its logs. */
static int clear_place(cloche_task *task, cloche_error *error)
{
        if ((remove_tree(AT_FDCWD, task->out) < 0 && errno != ENOENT) ||
            make_private_directories(&task->arena, path_parent(&task->arena, task->out)) < 0)
                return fail_errno(error, "cannot make room for %s", task->out);
        return 0;
}

static int start(struct job *job, const struct common *common, cloche_error *error)
{
        TRY(clear_place(job->task, error));
        if (job->description || identify(job, common, &job->description, &job->refusal) == 0)
                job->task_runs = cloche_task_start(job->task, common->secrets, &job->refusal) == 0;
        return 0;
}

/* For one that has left no folder. */
static json_t *describe_loss(const struct job *job, const struct common *common)
{
        // clang-format off
        return json_pack("{si ss s{ss so} sn so s{sO}}",
                "version", 1,
                "status", "failed",
                "failure", "phase", "start", "message", job_refusal(job, common),
                "metrics",
                "parameters", json_incref(json_object_get(job->settings, "parameters")) ?: json_object(),
                "dataset", "data_sha256", member(job, "dataset", "data_sha256"));
        // clang-format on
}

static int conclude(struct job *job, const struct common *common, struct result *result, cloche_error *error)
{
        const char *document = job->task ? cloche_task_document(job->task) : NULL,
                   *folder = text_of(job, "suite", "folder");
        scoped_json json_t *attempt = document ? NULL : describe_loss(job, common);

        if (!job->name)
                return fail_memory(error);
        if (document)
                TRY(json_parse(bytes_of(document), "attempt.json", 0, &attempt, error));

        // clang-format off
        scoped_json json_t *whole = json_pack("{ss sI ss sO s{ss+ ss+} sn}",
                "name", job->name,
                "line", (json_int_t)job->line,
                "cloche_version", cloche_version(),
                "suite", json_object_get(job->settings, "suite"),
                "logs",
                        "stdout", folder, "/logs/implementation.stdout",
                        "stderr", folder, "/logs/implementation.stderr",
                "fingerprint");
        // clang-format on
        if (json_object_update(whole, attempt) < 0 ||
            (job->description && json_object_update(whole, job->description) < 0))
                return fail_memory(error);
        return result_adopt(result, whole, error);
}

const struct job_kind attempt_jobs = {
        .parse = parse,
        .resolve_roles = resolve_roles,
        .identify = identify,
        .start = start,
        .conclude = conclude,
};
