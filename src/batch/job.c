#include "batch/job.h"

#include <fcntl.h>
#include <poll.h>

#include "base/path.h"
#include "batch/outputs.h"
#include "digest/canonical.h"
#include "launch/scrub.h"
#include "plan/identity.h"
#include "spec/settings.h"
#include "task/state.h"

enum {
        NAME_SIZE_LIMIT = 1024,
        DERIVED_NAME_DIGITS = 16,
};

void job_release(struct job *job)
{
        cloche_worker_free(job->worker);
        cloche_task_free(job->task);
        for (size_t i = 0; i < job->role_count; i++)
                job_release(&job->roles[i]);
        free(job->roles);
        json_decref(job->description);
        for (size_t i = 0; i < COUNT(job->logs); i++)
                close_fd(&job->logs[i]);
        plan_release(&job->plan);
        held_image_release(&job->image);
        cloche_spec_free(job->spec);
        json_decref(job->settings);
        json_decref(job->metadata);
        *job = NO_JOB;
}

/* The name comes from the line's content and not its place, so that lines can be added and moved between
 * runs. */
static int derive_name(struct job *job, const json_t *launch, uint32_t repeat, cloche_error *error)
{
        scoped_buffer struct buffer canonical = { 0 };

        TRY(json_write_canonical(launch, &canonical, error));
        struct digest digest = digest_bytes(buffer_bytes(&canonical));
        job->name = arena_format(&job->spec->arena, repeat ? "%.*s-%u" : "%.*s", DERIVED_NAME_DIGITS,
                                 digest.hex, repeat + 1);
        return 0;
}

static int take_name(struct job *job, json_t *launch, uint32_t repeat, cloche_error *error)
{
        const json_t *name = json_object_get(launch, "name");

        job->named = name;
        if (!name)
                return derive_name(job, launch, repeat, error);
        if (json_is_integer(name))
                job->name = arena_format(&job->spec->arena, "%lld", json_integer_value(name));
        else if (json_string_length(name) > 0 && json_string_length(name) <= NAME_SIZE_LIMIT)
                job->name = arena_string(&job->spec->arena, json_string_value(name));
        else
                return fail(error, "name: expected a string of 1 to %d bytes", NAME_SIZE_LIMIT);
        return json_object_del(launch, "name");
}

static int take_terms(struct job *job, json_t *launch, const struct common *common, cloche_error *error)
{
        json_t *expected = json_object_get(launch, "expect");

        job->metadata = json_incref(json_object_get(launch, "metadata"));
        if (expected)
                TRY(expectation_parse(&job->expectation, expected, job->spec, common->folder, error));
        json_object_del(launch, "metadata");
        json_object_del(launch, "expect");
        return 0;
}

int job_apply_common(cloche_spec *spec, const struct common *common, cloche_error *error)
{
        static const char *const own_files[] = { CLOCHE_RESULTS_NAME, SUPERSEDED_NAME, LOGS_NAME,
                                                 EXCHANGE_NAME, KEY_NAME };
        const bool has_exec = spec->exec_given;

        /* Presets come first, so that the other options win. */
        list_each (option, &common->options)
                if (same(option->name, "preset"))
                        TRY(cloche_spec_set(spec, option->name, option->value, error));
        list_each (option, &common->options) {
                if (same(option->name, "preset"))
                        continue;
                spec->option_folder = option->folder;
                if (!has_exec || setting_find(settings, bytes_of(option->name))->group != CLOCHE_GROUP_EXEC)
                        TRY(cloche_spec_set(spec, option->name, option->value, error));
        }
        list_each (path, &common->secret_files)
                list_add(&spec->arena, &spec->foreign_secret_files, *path);
        list_each (path, &common->launch_files)
                list_add(&spec->arena, &spec->launch_files, *path);
        list_each (path, &common->hidden)
                list_add(&spec->arena, &spec->hidden, *path);
        if (common->file.spelled) {
                list_add(&spec->arena, &spec->sources, common->file);
                list_add(&spec->arena, &spec->launch_files, common->file.spelled);
        }
        list_add(&spec->arena, &spec->destinations, common->directory.path);
        /* The batch's own files may lie in a job's workspace, where it could forge results or ask for another
         * job's secrets. */
        for (size_t i = 0; i < COUNT(own_files); i++)
                list_add(&spec->arena, &spec->hidden,
                         path_join(&spec->arena, common->directory.path, own_files[i]));
        spec->answers = common->answers.count ? &common->answers : NULL;
        cloche_spec_keep_record(spec);
        return spec->terminal == TERMINAL_ON ? fail(error, "tty: a batch's jobs have no terminal") : 0;
}

static int parse(struct job *job, const struct common *common, struct bytes text, struct job_place place,
                 cloche_error *error)
{
        scoped_json json_t *launch = NULL;

        job->line = place.line;
        if (!(job->spec = cloche_spec_new()))
                return fail_memory(error);
        if (json_parse(text, "", JSON_DECODE_ANY, &launch, error) < 0) {
                /* Without the place within the text: the caller knows the line's own number. */
                const char *cause = *error->message == ':' ? strchr(error->message, ' ') : NULL;

                if (cause)
                        memmove(error->message, cause + 1, strlen(cause));
                return text.data[text.size - 1] == '}' || error->number
                               ? -1
                               : fail_advising(error,
                                               "write each launch on one line, with nothing around it");
        }
        if (!json_is_object(launch))
                return fail(error, "a job is a JSON object; write each on one line, with nothing around it");
        TRY(take_name(job, launch, place.repeat, error));
        TRY(take_terms(job, launch, common, error));
        TRY(spec_apply_json(job->spec, launch, common->folder, error));
        json_object_del(launch, "args");
        json_object_del(launch, "stdin");
        job->settings = take(launch);
        return arena_check(&job->spec->arena, job_apply_common(job->spec, common, error), error);
}

static int resolve(struct job *job, const struct common *common, cloche_error *error)
{
        if (job->is_planned)
                return 0;
        job->is_planned = true;
        return prepare_plan(job->spec, common->secrets, &job->image, &job->plan, error);
}

static int identify(struct job *job, const struct common *common, json_t **description, cloche_error *error)
{
        TRY(resolve(job, common, error));
        return plan_describe(&job->plan, common->launch.digests, description, error);
}

int job_look_at_files(struct job *job, const struct common *common, cloche_error *error)
{
        if (!job->fingerprint.knows_env_files)
                TRY(fingerprint_env_files(&job->fingerprint, job->spec, common, error));
        TRY(fingerprint_terms(&job->fingerprint, job->spec, &job->expectation, job->metadata, common, error));
        TRY(fingerprint_list_arguments(&job->fingerprint, job->spec, error));
        if (!fingerprint_may_find_files(&job->fingerprint, job->spec))
                return 0;
        TRY(resolve(job, common, error));
        return fingerprint_arguments(&job->fingerprint, &job->plan, &job->spec->arena, common, error);
}

int job_open_logs(struct job *job, struct arena *arena, const char *name, const struct directory *directory,
                  cloche_error *error)
{
        for (cloche_stream stream = CLOCHE_STDOUT; stream <= CLOCHE_STDERR; stream++) {
                const char *file = log_name(arena, name, stream);

                TRY(arena_check(arena, 0, error));
                if ((job->logs[stream - CLOCHE_STDOUT] =
                             open_own_file(directory->logs, file, O_RDWR | O_TRUNC)) < 0)
                        return fail_errno(error, "cannot write %s/" LOGS_NAME "/%s", directory->path, file);
        }
        return 0;
}

static int start(struct job *job, const struct common *common, cloche_error *error)
{
        TRY(job_open_logs(job, &job->spec->arena, job->name, &common->directory, error));
        job->spec->streams[CLOCHE_STDOUT] = job->logs[0];
        job->spec->streams[CLOCHE_STDERR] = job->logs[1];
        if (job_look_at_files(job, common, &job->refusal) == 0)
                launch(job->spec, common->secrets, &common->launch, &job->worker, &job->refusal);
        return 0;
}

/* Moves what runs, and tells whether it has ended. */
static bool has_ended(struct job *job)
{
        return job->task ? cloche_task_poll(job->task, 0, &job->refusal)
                         : cloche_poll(job->worker, 0, &job->refusal);
}

bool job_await(struct job *job, struct stops stops)
{
        if (!job->worker && !job->task_runs)
                return true;

        struct pollfd events[] = { { .fd = job->task ? cloche_task_fd(job->task)
                                                     : cloche_worker_fd(job->worker),
                                     .events = POLLIN },
                                   { .fd = stops.cancel, .events = POLLIN },
                                   { .fd = stops.kill, .events = POLLIN } };
        for (bool ended = job->worker && cloche_worker_result(job->worker); !ended; ended = has_ended(job)) {
                poll(events, COUNT(events), -1);
                if (events[2].revents)
                        return false;
                if (!events[1].revents)
                        continue;
                if (job->task)
                        cloche_task_cancel(job->task);
                else
                        cloche_cancel(job->worker);
                events[1].fd = -1;
        }
        return true;
}

json_t *job_refusal(const struct job *job, const struct common *common)
{
        scoped_buffer struct buffer redacted = { 0 };
        char text[sizeof job->refusal.message];

        if (redact_text(common->matcher, bytes_of(job->refusal.message), &redacted, NULL) < 0)
                return NULL;
        text_printable(buffer_bytes(&redacted), text, sizeof text);
        return json_string(text);
}

/* For a job whose worker has left no record. NULL when memory runs out. */
static json_t *describe_loss(const struct job *job, const struct common *common)
{
        const bool cancelled =
                job->refusal.kind == CLOCHE_ERROR_CANCELLED || job->refusal.number == ECANCELED;

        // clang-format off
        return json_pack("{si ss s{ss sn sn so}}",
                "version", 1,
                "cloche_version", cloche_version(),
                "outcome",
                        "reason", cancelled ? "cancelled" : "launch_failed",
                        "exit_code",
                        "signal",
                        "error", job_refusal(job, common));
        // clang-format on
}

/* Adds the fields that --resume compares. A job whose files cannot be judged gets none, and so runs again. */
static int describe_files(struct job *job, const struct common *common, bool is_finished, json_t *fields,
                          cloche_error *error)
{
        struct fingerprint *fingerprint = &job->fingerprint;

        if (fingerprint_may_find_files(fingerprint, job->spec) &&
            (resolve(job, common, error) < 0 ||
             fingerprint_outputs(fingerprint, &job->plan, &job->spec->arena, common, error) < 0))
                return 0;
        if (is_finished &&
            json_object_set_new(fields, "fingerprint", fingerprint_value(fingerprint, true, common)) < 0)
                return fail_memory(error);
        return outputs_describe(fingerprint, common, fields, error);
}

static int add_metadata(const struct job *job, const struct common *common, json_t *fields,
                        cloche_error *error)
{
        const struct matcher *matcher = job->worker ? worker_matcher(job->worker) : common->matcher;

        if (job->metadata &&
            json_object_set_new(fields, "metadata", scrub_foreign(matcher, job->metadata)) < 0)
                return fail_memory(error);
        return 0;
}

static int conclude(struct job *job, const struct common *common, struct result *result, cloche_error *error)
{
        const json_t *record = job->worker ? worker_record(job->worker) : NULL;
        const char *verdict = NULL;

        /* A job that cannot be judged must not pass for a success. */
        if (record && expectation_judge(&job->expectation, record, job->logs[0], &verdict, &job->refusal) < 0)
                record = NULL;

        scoped_json json_t *additions = json_pack("{ss*}", "verdict", verdict),
                           *loss = record ? NULL : describe_loss(job, common);
        /* The line was valid once, so only a lack of memory can have left the job without a name. */
        if (!job->name)
                return fail_memory(error);
        TRY(result_begin(result, job->name, job->line, error));
        TRY(result_add_record(result, record ? record : loss,
                              record ? cloche_worker_result(job->worker)->record : NULL, error));
        if (verdict)
                TRY(result_judge(result, verdict, error));
        TRY(add_metadata(job, common, additions, error));
        if (record)
                TRY(describe_files(job, common, verdict || record_succeeded(record), additions, error));
        return result_end(result, additions, error);
}

const struct job_kind launch_jobs = {
        .parse = parse, .identify = identify, .start = start, .conclude = conclude
};

int job_parse(struct job *job, const struct common *common, struct bytes text, struct job_place place,
              cloche_error *error)
{
        cloche_spec *spec;

        TRY(common->kind->parse(job, common, text, place, error));
        for (size_t i = 0; common->cores && (spec = job_spec_to_run(job, i)); i++) {
                if (spec->cpus)
                        return fail(error,
                                    "cpus: --cores picks each job's processors; leave out one of the two");
                spec->cores = common->cores;
        }
        return 0;
}

int job_launches(struct job *job, const struct common *common, struct job **launches, cloche_error *error)
{
        *launches = job;
        if (!common->kind->resolve_roles)
                return 1;
        TRY(common->kind->resolve_roles(job, common, error));
        *launches = job->roles;
        return (int)job->role_count;
}

cloche_spec *job_spec_to_run(const struct job *job, size_t index)
{
        if (job->task)
                return index < ROLE_COUNT ? job->task->roles[index].spec : NULL;
        return index ? NULL : job->spec;
}
