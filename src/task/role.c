#include "task/role.h"

#include "base/path.h"
#include "launch/sandbox.h"
#include "secret/looks.h"
#include "secret/secrets.h"
#include "task/conceal.h"
#include "task/placeholders.h"

struct needs {
        string_list secrets; /* names */
        guess_list imports;
};

static int check_role(cloche_task *task, struct role *role, struct needs *needs, cloche_error *error)
{
        struct arena *arena = &task->arena;
        const struct launch_options options = { .shared_secrets = true };
        scoped(sandbox_free_pointer) struct sandbox *sandbox = NULL;

        TRY(launch_plan(&(struct sandbox_start){ role->spec, task->secrets, &options, .arena = NULL },
                        &sandbox, error));

        const struct plan *plan = &sandbox->plan;
        if (plan->program_error.status)
                return fail_with(error, &plan->program_error);
        list_each (variable, &plan->variables)
                if (variable_is_channel(variable))
                        list_add(arena, &needs->secrets, arena_string(arena, variable->name));
        list_each (name, &plan->network.secrets)
                list_add(arena, &needs->secrets, arena_string(arena, *name));
        list_each (import, &plan->hidden_imports)
                list_add(arena, &needs->imports,
                         { .name = arena_string(arena, import->name),
                           .value = bytes_of(arena_copy(arena, import->value)) });
        role->imports_secrets = plan->hidden_imports.count;
        return 0;
}

/* Appends its keys and strings, decoded. */
static int check_parameter(json_t *value, struct buffer *texts, cloche_error *error)
{
        const char *key, *text = json_string_value(value);
        json_t *member;

        if (text && url_password(bytes_of(text)).size)
                return fail(error,
                            "--params, which are public, hold a URL with a password; pass it with --secret");
        if (text)
                buffer_append(texts, text, strlen(text) + 1);
        json_object_foreach (value, key, member) {
                buffer_append(texts, key, strlen(key) + 1);
                TRY(check_parameter(member, texts, error));
        }
        for (size_t i = 0; i < json_array_size(value); i++)
                TRY(check_parameter(json_array_get(value, i), texts, error));
        return buffer_check(texts, error);
}

int check_parameters(json_t *parameters, const cloche_secrets *secrets, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        if (!parameters)
                return 0;
        TRY(json_write(parameters, JSON_COMPACT, &text, error));
        TRY(check_parameter(parameters, &text, error));
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++) {
                const struct secret *secret = secrets_at(secrets, i);

                if (secret->value.size >= SHORTEST_DISTINCT_SECRET &&
                    memmem(text.data, text.size, secret->value.data, secret->value.size))
                        return fail(error,
                                    "the secret %s also stands in --params, which are public; let the worker "
                                    "take it from its environment",
                                    secret->name);
        }
        return 0;
}

/* A role gets its dataset and result only when it starts. Without them, a working directory there would look
 * like one that has to be mounted, which the landlock back end refuses. */
static int check_role_in(cloche_task *task, struct role *role, const char *dataset, const char *result,
                         struct needs *needs, cloche_error *error)
{
        cloche_spec *spec = role->spec;
        const char *start = spec->workdir ?: "/";
        const size_t own_reads = spec->reads.count;

        if (path_below(start, dataset) || path_below(start, result))
                list_add(&spec->arena, &spec->reads, path_below(start, dataset) ? dataset : result);

        const int checked = check_role(task, role, needs, error);
        spec->reads.count = own_reads;
        return checked;
}

static int check_secrets(const cloche_task *task, const struct needs *needs, cloche_error *error)
{
        for (size_t i = 0; !task->is_one_of_many && i < cloche_secrets_count(task->secrets); i++)
                if (!list_has(&needs->secrets, cloche_secrets_name(task->secrets, i)))
                        return fail(error,
                                    "the secret %s is bound but no role declares it; give it the value "
                                    "\"{secret}\" in the env of a launch file",
                                    cloche_secrets_name(task->secrets, i));
        return check_parameters(task->parameters, task->secrets, error);
}

/* Neither role may rewrite what the other is launched from. */
static void share_launch_files(cloche_spec *first, cloche_spec *second)
{
        const source_list own_sources = first->sources;
        const string_list own = first->launch_files;

        list_each (file, &second->launch_files)
                list_add(&first->arena, &first->launch_files, arena_string(&first->arena, *file));
        list_each (file, &own)
                list_add(&second->arena, &second->launch_files, arena_string(&second->arena, *file));
        list_each (source, &second->sources)
                list_add(&first->arena, &first->sources, source_copy(&first->arena, *source));
        list_each (source, &own_sources)
                list_add(&second->arena, &second->sources, source_copy(&second->arena, *source));
}

int roles_prepare(cloche_task *task, const char *dataset, const char *result, cloche_error *error)
{
        struct needs needs = { 0 };

        share_launch_files(task->roles[0].spec, task->roles[1].spec);
        for (struct role *role = task->roles; role < task->roles + COUNT(task->roles); role++) {
                cloche_spec *spec = role->spec;

                if (!spec->program && !role->files.count && same(role->name, "checker"))
                        continue;
                if (!spec->program)
                        return fail(error, "the %s has no program; give --%s a launch file that names one",
                                    role->name, role->name);
                if (placeholders_check(spec, error) < 0)
                        return fail_within(error, "the %s", role->name);
                placeholders_fill(spec, dataset, result);
                list_add(&spec->arena, &spec->destinations, task->out);
                spec->keep_record = true;
                spec->terminal = TERMINAL_OFF;
                spec->streams[CLOCHE_STDIN] = -1;
                spec->host.input.size = 0;
                if (check_role_in(task, role, dataset, result, &needs, error) < 0)
                        return fail_within(error, "the %s", role->name);
        }
        conceal_env_files(&task->roles[0], &task->roles[1]);
        conceal_env_files(&task->roles[1], &task->roles[0]);
        TRY(arena_check(&task->arena, 0, error));
        TRY(check_secrets(task, &needs, error));
        return filter_start(&task->filter, task->secrets, &needs.imports, NULL, error);
}

void role_grant(struct role *role, const char *path, const char *placeholder, bool writable)
{
        cloche_spec *spec = role->spec;
        struct arena *arena = &spec->arena;

        list_add(arena, writable ? &spec->outputs : &spec->reads, path);
        list_add(arena, &spec->aliases, (struct alias){ path, placeholder });
}

int role_own(const struct role *role, const char *path, cloche_error *error)
{
        const struct user *user = &role->spec->user;

        if (!user->given)
                return 0;
        /* Without a sandbox, the role must also be able to pass through the folder around it. */
        if (lchown(path, user->uid, user->gid) < 0 ||
            (role->spec->profile == PROFILE_TRUSTED &&
             lchown(path_parent(&role->spec->arena, path), user->uid, user->gid) < 0))
                return fail_errno(error, "cannot give %s to the %s's user", path, role->name);
        return 0;
}

int role_pass_parameters(const cloche_task *task, struct role *role, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        if (!role->spec->plain || !task->parameters)
                return 0;
        TRY(json_write_shortest(task->parameters, JSON_COMPACT | JSON_SORT_KEYS, &text, error));
        return cloche_spec_set(role->spec, "env",
                               arena_format(&role->spec->arena, "CLOCHE_PARAMETERS=%s", text.data), error);
}

int role_start(cloche_task *task, struct role *role, cloche_error *error)
{
        struct launch_options options = { .shared_secrets = true,
                                          .matcher = task->filter.all,
                                          .digests = task->digests };
        cloche_worker *worker = NULL;

        TRY(task_go_on(task, error));
        /* The folder that is being filled stays hidden, except for the parts that role_grant has shown. */
        role_hide(role, task->folder.staging);
        role_hide(role, task->folder.claim_path);
        TRY(role->spec->plain
                    ? launch(role->spec, task->secrets, &options, &worker, error)
                    : session_launch(role->spec, task->secrets, options, role->name, &role->session, error));
        role->worker = role->session ? cloche_session_worker(role->session) : worker;
        /* Checked again, because a cancellation may have come before it could see this worker. */
        TRY(task_go_on(task, error));
        if (!role->session || session_wait(role->session, NULL, error) == 0)
                return 0;
        return role->session->has_answered
                       ? -1
                       : fail_advising(error,
                                       "a plain program needs \"protocol\": \"none\" in its launch file");
}

int role_call(struct role *role, json_t *request, json_t **answer, cloche_error *error)
{
        if (role->session)
                return session_call(role->session, request, answer, error);
        json_decref(request);
        return 0;
}

int role_finish(struct role *role, cloche_error *error)
{
        TRY(role->session ? cloche_session_close(role->session, error) : cloche_wait(role->worker, error));

        const cloche_result *result = cloche_worker_result(role->worker);
        return result->reason == CLOCHE_EXITED && result->status == 0 ? 0 : fail_ended(role->worker, error);
}

void role_stop(struct role *role)
{
        if (!role->worker || cloche_worker_result(role->worker))
                return;
        if (role->session)
                cloche_session_close(role->session, NULL);
        cloche_cancel(role->worker);
        cloche_wait(role->worker, NULL);
}

json_t *role_record(const struct role *role)
{
        return (role->worker ? worker_record(role->worker) : NULL) ?: json_null();
}
