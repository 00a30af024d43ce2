#include "batch/suite/roles.h"

#include "base/path.h"
#include "task/conceal.h"
#include "task/placeholders.h"
#include "task/role.h"
#include "task/task.h"

static int load_role(cloche_task *task, struct role *role, json_t *launch, const struct common *common,
                     cloche_error *error)
{
        const char *path = json_string_value(launch);

        if (path) {
                TRY(path_absolute(&task->arena, common->folder, path, &path, error));
                TRY(task_load_role(task, role, path, error));
        } else {
                TRY(spec_apply_json(role->spec, launch, common->folder, error));
        }
        if (!role->spec->program)
                return fail(error, "it names no program");
        TRY(job_apply_common(role->spec, common, error));
        /* The other attempts' results are answers too, and the suite's file says how the data was made. */
        role_hide(role, path_join(&role->spec->arena, common->directory.path, ATTEMPTS_NAME));
        role_hide(role, path_join(&role->spec->arena, common->directory.path, DATASETS_NAME));
        if (common->file.spelled)
                role_hide(role, common->file.spelled);
        return arena_check(&role->spec->arena, 0, error);
}

int roles_load(struct job *job, cloche_task *task, const json_t *source, const struct common *common,
               cloche_error *error)
{
        if (!(job->task = task))
                return fail_memory(error);
        task_join_others(task, common->launch.digests);
        task->parameters = json_deep_copy(json_object_get(source, "parameters"));
        for (struct role *role = task->roles; role < task->roles + COUNT(task->roles); role++) {
                json_t *launch = json_object_get(source, role->name);

                if (launch && load_role(task, role, launch, common, error) < 0)
                        return fail_within(error, "the %s", role->name);
        }
        return 0;
}

int roles_resolve(struct job *job, const char *data, const struct common *common, cloche_error *error)
{
        if (job->roles)
                return 0;
        if (!(job->roles = calloc(ROLE_COUNT, sizeof *job->roles)))
                return fail_memory(error);
        for (size_t i = 0; i < ROLE_COUNT && job->task->roles[i].spec->program; i++) {
                struct role copy = { .spec = cloche_spec_copy(job->task->roles[i].spec) };

                if (!copy.spec)
                        return fail_memory(error);
                job->roles[job->role_count] = NO_JOB;
                job->roles[job->role_count++].spec = copy.spec;

                const char *result =
                        path_canonical(&copy.spec->arena,
                                       path_join(&copy.spec->arena, common->directory.path, STAND_IN_NAME));
                if (!result)
                        return fail_errno(error, "cannot use %s/" STAND_IN_NAME, common->directory.path);
                placeholders_fill(copy.spec, data ?: result, result);
                role_grant(&copy, result, RESULT_PLACEHOLDER, false);
                if (data)
                        role_grant(&copy, data, DATASET_PLACEHOLDER, false);
                TRY(arena_check(&copy.spec->arena, 0, error));
        }
        return 0;
}

static bool is_hashed_in(const json_t *launch, const char *hex)
{
        const json_t *inputs = json_object_get(launch, "input");
        bool found = same(json_string_value(json_object_get(launch, "script_sha256")) ?: "", hex);

        for (size_t i = 0; i < json_array_size(inputs); i++)
                found |= same(json_string_value(json_object_get(json_array_get(inputs, i), "sha256")) ?: "",
                              hex);
        return found;
}

/* Whether it has an env file, or an argument names a file, whose content is no part of its identity. */
static bool has_other_files(const struct job *role, const json_t *launch)
{
        list_each (file, &role->fingerprint.files)
                if (*file->digest.hex && !is_hashed_in(launch, file->digest.hex))
                        return true;
        return *role->fingerprint.env_files.hex;
}

int roles_fingerprint(struct job *job, const char *data_hash, const struct common *common,
                      struct digest *digest, struct first_role *first, cloche_error *error)
{
        scoped_json json_t *parts = json_pack("[sO?]", data_hash, job->task->parameters);
        scoped_buffer struct buffer text = { 0 };

        for (struct job *role = job->roles; role < job->roles + job->role_count; role++) {
                scoped_json json_t *description = NULL;

                if (launch_jobs.identify(role, common, &description, error) < 0 ||
                    job_look_at_files(role, common, error) < 0)
                        return fail_within(error, "the %s", job->task->roles[role - job->roles].name);

                json_t *identity = json_object_get(description, "identity");
                if (json_array_append(parts, identity) < 0 ||
                    json_array_append_new(parts, fingerprint_value(&role->fingerprint, true, common)) < 0)
                        return fail_memory(error);
                if (first && role == job->roles)
                        *first = (struct first_role){
                                arena_string(&job->task->arena, json_string_value(identity)),
                                has_other_files(role, json_object_get(description, "launch"))
                        };
        }
        TRY(json_write(parts, JSON_SORT_KEYS, &text, error));
        *digest = digest_bytes(buffer_bytes(&text));
        return arena_check(&job->task->arena, 0, error);
}
