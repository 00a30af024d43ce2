#include "batch/suite/suite.h"

#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "batch/suite/roles.h"
#include "task/attempt.h"
#include "task/role.h"

enum {
        FINGERPRINT_DIGITS = 12,
};

/* One implementation on one dataset with one set of parameters. */
struct trial {
        const char *implementation, *dataset;
        json_t *parameters;
};

struct unfolding {
        cloche_batch *batch;
        struct arena arena;
        json_t *datasets; /* by name: its "folder" and "data_sha256" */
        LIST(struct trial) trials;
};

static void unfolding_release(struct unfolding *unfolding)
{
        json_decref(unfolding->datasets);
        arena_release(&unfolding->arena);
}

/* The parameters are checked now, because they enter the names of folders. */
static int check_all_parameters(const cloche_batch *batch, cloche_error *error)
{
        const char *name;
        json_t *dataset;

        json_object_foreach (batch->suite.datasets, name, dataset)
                TRY(check_parameters(json_object_get(dataset, "parameters"), batch->common.secrets, error));
        return check_parameters(json_object_get(batch->suite.document, "parameters"), batch->common.secrets,
                                error);
}

int suite_begin(cloche_batch *batch, cloche_error *error)
{
        struct suite *suite = &batch->suite;

        suite->repeats = suite->repeats ?: 1;

        const double total = (double)json_object_size(suite->datasets) *
                             (double)json_object_size(suite->implementations) *
                             (double)json_array_size(suite->combinations) *
                             ((double)suite->repeats + (double)suite->warmups);
        if (total > MOST_ATTEMPTS)
                return fail(error, "a suite is limited to 100,000 attempts; lower --repeat, or split it");
        batch->progress.total = (size_t)total;
        /* Attempts that run side by side would disturb each other's times. */
        batch->slots = batch->slots ?: 1;
        return check_all_parameters(batch, error);
}

/* Its folder is named by all that it depends on. So one that exists is up to date, and none is overwritten.
 */
static int make_dataset(struct unfolding *unfolding, const char *name, const json_t *recipe,
                        const char **folder, cloche_error *error)
{
        const cloche_batch *batch = unfolding->batch;
        const struct common *common = &batch->common;
        scoped_job struct job job = NO_JOB;
        struct digest digest;

        TRY(roles_load(&job, cloche_dataset_new(), recipe, common, error));
        TRY(roles_resolve(&job, NULL, common, error));
        TRY(roles_fingerprint(&job, "", common, &digest, NULL, error));
        *folder = job.task->out =
                arena_format(&unfolding->arena, "%s/" DATASETS_NAME "/%s-%.*s", common->directory.path,
                             file_stem(&unfolding->arena, name), FINGERPRINT_DIGITS, digest.hex);
        TRY(arena_check(&unfolding->arena, 0, error));
        if (access(*folder, F_OK) == 0)
                return 0;

        TRY(job_open_logs(&job, &unfolding->arena, name, &common->directory, error));
        for (size_t i = 0; i < ROLE_COUNT; i++)
                for (cloche_stream stream = CLOCHE_STDOUT; stream <= CLOCHE_STDERR; stream++)
                        job.task->roles[i].spec->streams[stream] = job.logs[stream - CLOCHE_STDOUT];
        TRY(cloche_task_start(job.task, common->secrets, error));
        job.task_runs = true;
        if (!job_await(&job, batch->stops))
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        if (cloche_task_document(job.task))
                return 0;
        error_advise(&job.refusal, "see %s/" LOGS_NAME "/%s", common->directory.path,
                     log_name(&unfolding->arena, name, CLOCHE_STDERR));
        /* The worker's own status is not passed on, since 1 would say that the suite has run. */
        job.refusal.status = CLOCHE_STATUS_FAILED;
        return fail_with(error, &job.refusal);
}

static int provide_dataset(struct unfolding *unfolding, const char *name, const json_t *recipe,
                           cloche_error *error)
{
        scoped_json json_t *receipt = NULL;
        const char *folder, *data_hash;

        TRY(json_is_string(recipe) ? path_absolute(&unfolding->arena, unfolding->batch->common.folder,
                                                   json_string_value(recipe), &folder, error)
                                   : make_dataset(unfolding, name, recipe, &folder, error));
        TRY(receipt_read(&unfolding->arena, folder, &receipt, &data_hash, error));
        folder = path_canonical(&unfolding->arena, folder) ?: folder;
        TRY(check_nameable(folder, error));
        /* Each attempt hides its own, but for the data. */
        if (json_is_string(recipe))
                list_add(&unfolding->batch->arena, &unfolding->batch->common.hidden,
                         arena_string(&unfolding->batch->arena, folder));
        return json_object_set_new(unfolding->datasets, name,
                                   json_pack("{ss ss}", "folder", folder, "data_sha256", data_hash)) < 0
                       ? fail_memory(error)
                       : 0;
}

static void add_trials(struct unfolding *unfolding, const char *dataset)
{
        const struct suite *suite = &unfolding->batch->suite;
        const char *implementation;
        json_t *launch, *parameters;
        size_t index;

        json_object_foreach (suite->implementations, implementation, launch)
                json_array_foreach (suite->combinations, index, parameters)
                        list_add(&unfolding->arena, &unfolding->trials,
                                 (struct trial){ implementation, dataset, parameters });
}

/* As in "large,threads=4". */
static const char *name_case(struct arena *arena, const struct trial *trial)
{
        scoped_buffer struct buffer text = { 0 };
        const char *key;
        json_t *value;

        buffer_format(&text, "%s", trial->dataset);
        json_object_foreach (trial->parameters, key, value) {
                scoped_buffer struct buffer written = { 0 };

                if (!json_is_string(value))
                        text.exhausted |= json_write_shortest(value, JSON_COMPACT, &written, NULL) < 0;
                buffer_format(&text, ",%s=%s", key, json_string_value(value) ?: buffer_bytes(&written).data);
        }
        arena->exhausted |= text.exhausted;
        return file_stem(arena, buffer_bytes(&text).data);
}

static int write_line(const struct unfolding *unfolding, const struct trial *trial, uint64_t repeat,
                      bool is_warmup, cloche_error *error)
{
        const struct suite *suite = &unfolding->batch->suite;
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer text = { 0 };
        const char *name = arena_format(&arena, "%s/%s/%s%ju", file_stem(&arena, trial->implementation),
                                        name_case(&arena, trial), is_warmup ? "warmup-" : "", repeat);

        // clang-format off
        scoped_json json_t *line = json_pack("{ss s{ss ss sI sb ss+} sO sO sO sO*}",
                "name", name,
                "suite",
                        "implementation", trial->implementation,
                        "dataset", trial->dataset,
                        "repeat", (json_int_t)repeat,
                        "warmup", is_warmup,
                        "folder", ATTEMPTS_NAME "/", name,
                "implementation", json_object_get(suite->implementations, trial->implementation),
                "evaluator", suite->evaluator,
                "dataset", json_object_get(unfolding->datasets, trial->dataset),
                "parameters", json_object_size(trial->parameters) ? trial->parameters : NULL);
        // clang-format on
        TRY(arena_check(&arena, json_write(line, JSON_COMPACT, &text, error), error));
        buffer_append(&text, "\n", 1);
        TRY(buffer_check(&text, error));
        return write_all(unfolding->batch->spool, text.data, text.size) < 0
                       ? fail_errno(error, "cannot keep the attempts")
                       : 0;
}

/* Every trial once, in a new order. So a machine that drifts favours none, and a suite that is cut short has
 * run them all about equally often. */
static int write_round(struct unfolding *unfolding, uint64_t repeat, bool is_warmup, cloche_error *error)
{
        struct trial *trials = unfolding->trials.items;

        for (size_t left = unfolding->trials.count; left; left--) {
                const size_t picked = arc4random_uniform((uint32_t)left);
                const struct trial trial = trials[picked];

                trials[picked] = trials[left - 1];
                trials[left - 1] = trial;
                TRY(write_line(unfolding, &trial, repeat, is_warmup, error));
        }
        return 0;
}

int suite_unfold(cloche_batch *batch, cloche_error *error)
{
        scoped(unfolding_release) struct unfolding unfolding = { batch, .datasets = json_object() };
        struct arena *arena = &unfolding.arena;
        const char *out = batch->common.directory.path, *name;
        json_t *recipe;

        if (make_private_directories(arena, path_join(arena, out, DATASETS_NAME)) < 0 ||
            make_private_directories(arena, path_join(arena, out, STAND_IN_NAME)) < 0)
                return fail_errno(error, "cannot write in %s", out);
        json_object_foreach (batch->suite.datasets, name, recipe) {
                if (provide_dataset(&unfolding, name, recipe, error) < 0)
                        return fail_within(error, "the dataset %s", name);
                add_trials(&unfolding, name);
        }
        TRY(arena_check(arena, arena_check(&batch->arena, 0, error), error));
        for (uint64_t round = 1; round <= batch->suite.warmups; round++)
                TRY(write_round(&unfolding, round, true, error));
        for (uint64_t round = 1; round <= batch->suite.repeats; round++)
                TRY(write_round(&unfolding, round, false, error));
        return 0;
}
