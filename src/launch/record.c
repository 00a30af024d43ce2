/* The record of what ran. */
#include "launch/binding.h"
#include "launch/worker.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "backend/backend.h"
#include "base/file.h"
#include "base/path.h"
#include "launch/circumstances.h"
#include "launch/scrub.h"
#include "plan/identity.h"

int record_check_path(const char *path, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct stat status;

        /* A link is replaced and not followed, since an earlier worker may have put it there. */
        const bool is_special =
                lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode);
        const bool is_among_devices = path_below(path, "/dev") && !path_below(path, "/dev/shm");
        if (is_special || is_among_devices || path_below(path, "/proc"))
                return fail(error, "cannot write the record to %s: it must be a regular file", path);
        if (faccessat(AT_FDCWD, path_parent(&arena, path), W_OK | X_OK, AT_EACCESS) < 0)
                return arena_check(&arena, fail_errno(error, "cannot write the record to %s", path), error);
        return 0;
}

int record_begin(cloche_worker *worker, const char *path, struct digest_cache *digests, cloche_error *error)
{
        struct arena *arena = &worker->record.arena;
        scoped_json json_t *description = NULL;

        TRY(plan_describe(worker->plan, digests, &description, error));
        clock_gettime(CLOCK_REALTIME, &worker->record.date);
        worker->record.document = json_pack("{si ss}", "version", 1, "cloche_version", cloche_version());
        if (json_object_update(worker->record.document, description) < 0)
                return fail_memory(error);
        if (!path)
                return 0;
        /* The folder is resolved now, before the worker can turn a directory on the way into a link. */
        worker->record.path = arena_string(arena, path);
        worker->record.folder = path_canonical(arena, path_parent(arena, path));
        return arena_check(
                arena, !worker->record.folder ? fail_errno(error, "cannot write the record to %s", path) : 0,
                error);
}

static json_t *describe_environment(const cloche_worker *worker)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_json json_t *variables = json_object();

        list_each (variable, &worker->plan->variables) {
                const char *value = variable->kind == VARIABLE_IMPORTED
                                            ? IMPORTED_PLACEHOLDER
                                            : variable_value(worker->plan, variable,
                                                             worker->sandbox->private_directory, &arena);

                bool may_hold_secret =
                        variable->kind == VARIABLE_PRIVATE_PATH ||
                        (variable->kind == VARIABLE_PUBLIC && (variable->is_given || *value == '/'));
                if (json_object_set_new(
                            variables, variable->name,
                            scrub_text(may_hold_secret ? worker->matcher : NULL, bytes_of(value))) < 0)
                        return NULL;
        }
        if (worker_adds_term(worker) &&
            json_object_set_new(variables, "TERM", json_string(IMPORTED_PLACEHOLDER)) < 0)
                return NULL;
        const char *directory = plan_start_folder(worker->plan, &arena, worker->sandbox->private_directory);
        if (arena.exhausted)
                return NULL;
        return json_pack("{sisososO}", "version", 1, "working_directory",
                         scrub_text(worker->matcher, bytes_of(directory)), "umask",
                         json_sprintf("%04o", worker->plan->umask), "environment_variables", variables);
}

int cloche_worker_environment(const cloche_worker *worker, char **json, cloche_error *error)
{
        if (worker->remote)
                return fail(error, "only a named sandbox's keeper knows the environment; ask for a record");

        scoped_json json_t *environment = describe_environment(worker);
        return json_export(environment, JSON_INDENT(2), json, error);
}

/* The limits that were reached, by their options' names. The one that ended the worker is among them. */
static json_t *describe_limits_hit(const struct outcome *outcome)
{
        scoped_json json_t *names = json_array();

        if (outcome->reason == CLOCHE_TIMEOUT && json_array_append_new(names, json_string("timeout")) < 0)
                return NULL;
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
                const bool has_ended_it = outcome->reason == CLOCHE_LIMIT && outcome->limit == limit;

                if ((has_ended_it || outcome->limits_hit >> limit & 1) &&
                    json_array_append_new(names, json_string(limit_name(limit))) < 0)
                        return NULL;
        }
        return take(names);
}

static json_t *describe_outcome(const cloche_worker *worker)
{
        static const char *const reasons[] = {
                [CLOCHE_EXITED] = "exited",   [CLOCHE_SIGNALED] = "signaled",
                [CLOCHE_TIMEOUT] = "timeout", [CLOCHE_CANCELLED] = "cancelled",
                [CLOCHE_LIMIT] = "limit",     [CLOCHE_LAUNCH_FAILED] = "launch_failed",
        };
        const cloche_result *result = &worker->result;

        // clang-format off
        return json_pack("{ss so so ss* so ss*}",
                "reason", reasons[result->reason],
                "exit_code", result->exit_code < 0 ? json_null() : json_integer(result->exit_code),
                "signal", result->signal ? json_integer(result->signal) : json_null(),
                "limit", result->limit,
                "limits_hit", describe_limits_hit(&worker->link->outcome),
                "error", worker->failure.status ? worker->failure.message : NULL);
        // clang-format on
}

static bool has_cgroup(const struct outcome *outcome)
{
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                if (outcome->mechanisms[limit] == MECHANISM_CGROUP)
                        return true;
        return false;
}

/* The peak is at least the kernel's mark for the largest process, which catches peaks too short for a
 * look. */
static json_t *describe_usage(const struct outcome *outcome)
{
        // clang-format off
        return json_pack("{sI sI sI sI sI sI}",
                "wall_ns", (json_int_t)outcome->wall_ns,
                "user_ns", (json_int_t)outcome->user_ns,
                "system_ns", (json_int_t)outcome->system_ns,
                "max_rss_bytes", (json_int_t)outcome->max_rss_bytes,
                "peak_memory_bytes", (json_int_t)MAX(outcome->sampled_memory_bytes, outcome->max_rss_bytes),
                "peak_processes", (json_int_t)outcome->peak_processes);
        // clang-format on
}

static json_t *describe_methods(const struct outcome *outcome)
{
        const char *time = has_cgroup(outcome) ? "cgroup" : "rusage";

        // clang-format off
        return json_pack("{ss ss ss ss ss ss}",
                "wall_ns", "clock",
                "user_ns", time,
                "system_ns", time,
                "max_rss_bytes", "rusage",
                "peak_memory_bytes", outcome->sampled_memory_bytes > outcome->max_rss_bytes ? "sampled" : "rusage",
                "peak_processes", "sampled");
        // clang-format on
}

static int add_circumstances(const cloche_worker *worker, json_t *record)
{
        const struct conditions *conditions = &worker->link->outcome.conditions;

        TRY(json_object_set_new(record, "started", describe_date(worker->record.date)));
        TRY(json_object_set_new(record, "host", describe_host()));
        if (worker->plan->cores && worker->plan->cpus)
                TRY(json_object_set_new(record, "cpus", json_string(worker->plan->cpus)));
        /* A program that never ran has no conditions. */
        if (!conditions->time)
                return 0;
        TRY(json_object_set_new(record, "rlimits", describe_rlimits(conditions)));
        return json_object_set_new(record, "niceness", json_integer(conditions->niceness));
}

static json_t *describe_stream(const cloche_counts *counts)
{
        return json_pack("{sIsIsbsI}", "total_bytes", (json_int_t)counts->total_bytes, "retained_bytes",
                         (json_int_t)counts->retained_bytes, "truncated", counts->truncated, "redactions",
                         (json_int_t)counts->redactions);
}

static int add_control(json_t *controls, const char *name, const char *mechanism)
{
        return json_array_append_new(controls, json_pack("{ssss}", "name", name, "mechanism", mechanism));
}

/* Only what was in force: a launch that failed has none. */
static json_t *describe_controls(const cloche_worker *worker)
{
        const struct outcome *outcome = &worker->link->outcome;
        scoped_json json_t *controls = json_array();

        if (!worker->link->has_outcome)
                return take(controls);
        for (const struct control *control = backend_at(outcome->backend)->controls; control->name; control++)
                if (!(control->is_of_network && worker->plan->host_network) &&
                    add_control(controls, control->name, control->mechanism) < 0)
                        return NULL;
        if (worker->sandbox->network && !worker->plan->host_network &&
            add_control(controls, "egress", "relay") < 0)
                return NULL;
        for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
                if (outcome->mechanisms[limit] != MECHANISM_NONE &&
                    add_control(controls, limit_name(limit), mechanism_name(outcome->mechanisms[limit])) < 0)
                        return NULL;
        if (worker->streams.outputs.ceiling && add_control(controls, limit_name(LIMIT_OUTPUT), "counted") < 0)
                return NULL;
        return take(controls);
}

static int write_record(const cloche_worker *worker, cloche_error *error)
{
        scoped_fd int folder = open_canonical(AT_FDCWD, worker->record.folder);

        if (folder < 0 || write_file_atomically(folder, path_name(worker->record.path),
                                                buffer_bytes(&worker->record.text), error) < 0)
                return fail_errno(error, "cannot write the record to %s", worker->record.path);
        return 0;
}

int record_end(cloche_worker *worker, cloche_error *error)
{
        const cloche_result *result = &worker->result;
        json_t *record = worker->record.document;
        struct buffer *text = &worker->record.text;

        if (scrub_document(worker->matcher, json_object_get(record, "launch")) < 0 ||
            json_object_set_new(record, "worker_environment", describe_environment(worker)) < 0 ||
            json_object_set_new(record, "outcome", describe_outcome(worker)) < 0 ||
            json_object_set_new(record, "usage", describe_usage(&worker->link->outcome)) < 0 ||
            json_object_set_new(record, "measured_by", describe_methods(&worker->link->outcome)) < 0 ||
            json_object_set_new(record, "stdout", describe_stream(&result->out.counts)) < 0 ||
            json_object_set_new(record, "stderr",
                                worker->streams.outputs.merged ? json_null()
                                                               : describe_stream(&result->err.counts)) < 0 ||
            json_object_set_new(record, "controls", describe_controls(worker)) < 0 ||
            add_circumstances(worker, record) < 0)
                return fail_memory(error);
        if (!worker->tenant && worker->sandbox->network &&
            (json_object_set_new(record, "network", network_record(worker->sandbox->network)) < 0 ||
             scrub_document(worker->matcher, json_object_get(record, "network")) < 0))
                return fail_memory(error);

        TRY(json_write(record, worker->record.path ? JSON_INDENT(2) : JSON_COMPACT, text, error));
        buffer_append(text, "\n", 1);
        TRY(buffer_check(text, error));
        worker->result.record = text->data;
        return worker->record.path ? write_record(worker, error) : 0;
}
