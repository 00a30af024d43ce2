#include "task/task.h"

#include <poll.h>
#include <signal.h>

#include "base/path.h"
#include "task/role.h"

cloche_task *task_new(const struct task_kind *kind)
{
        scoped(cloche_task_free_pointer) cloche_task *task = malloc(sizeof *task);

        if (!task)
                return NULL;
        *task = (cloche_task){
                .kind = kind, .errands = NO_ERRANDS, .folder = NO_FOLDER, .digests = digest_cache_new()
        };
        for (size_t i = 0; i < COUNT(task->roles); i++) {
                task->roles[i].name = kind->options[i].name;
                if (!(task->roles[i].spec = cloche_spec_new()))
                        return NULL;
                task->roles[i].spec->is_role = true;
        }
        return task->digests ? take(task) : NULL;
}

void task_join_others(cloche_task *task, struct digest_cache *digests)
{
        digest_cache_free(task->digests);
        task->digests = digests;
        task->is_one_of_many = true;
}

static void kill_run(cloche_task *task)
{
        cloche_task_cancel(task);
        for (size_t i = 0; i < COUNT(task->roles); i++) {
                const cloche_worker *worker = task->roles[i].worker;

                if (worker)
                        cloche_signal(worker, SIGKILL);
        }
}

void cloche_task_free(cloche_task *task)
{
        if (!task)
                return;
        if (task->run.underway)
                kill_run(task);
        errands_join(&task->errands);
        close_fd(&task->errands.fd);
        for (struct role *role = task->roles; role < task->roles + COUNT(task->roles); role++) {
                if (!role->session)
                        cloche_worker_free(role->worker);
                cloche_session_free(role->session);
                cloche_spec_free(role->spec);
        }
        filter_release(&task->filter);
        if (!task->is_one_of_many)
                digest_cache_free(task->digests);
        json_decref(task->parameters);
        buffer_release(&task->document);
        buffer_release(&task->printed_metrics);
        arena_release(&task->arena);
        free(task);
}

static struct role *find_role(cloche_task *task, const char *name)
{
        for (size_t i = 0; i < COUNT(task->roles); i++)
                if (same(task->roles[i].name, name))
                        return &task->roles[i];
        return NULL;
}

cloche_spec *cloche_task_spec(cloche_task *task, const char *role)
{
        const struct role *found = find_role(task, role);

        return found ? found->spec : NULL;
}

int task_load_role(cloche_task *task, struct role *role, const char *file, cloche_error *error)
{
        TRY(cloche_spec_load(role->spec, file, error));

        const char *canonical = same(file, "-") ? NULL : path_canonical(&task->arena, file);
        if (canonical)
                list_add(&task->arena, &role->files, canonical);
        return 0;
}

static int set_parameters(cloche_task *task, const char *text, cloche_error *error)
{
        scoped_json json_t *parameters = NULL;

        if (*bytes_trim(without_bom(bytes_of(text))).data != '{')
                return fail(error,
                            "expected a JSON object itself, such as '{\"size\": 100}' or \"$(cat FILE)\"");
        TRY(json_parse(bytes_of(text), "the object", 0, &parameters, error));
        json_decref(task->parameters);
        task->parameters = take(parameters);
        return 0;
}

static int apply(cloche_task *task, const struct setting *setting, const char *value, cloche_error *error)
{
        struct role *role = find_role(task, setting->name);

        if (!value || !*value)
                return fail(error, "expected %s", setting->value);
        if (role)
                return task_load_role(task, role, value, error);
        if (same(setting->name, "params"))
                return set_parameters(task, value, error);
        return path_absolute(&task->arena, NULL, value,
                             same(setting->name, "out") ? &task->out : &task->dataset, error);
}

int cloche_task_set(cloche_task *task, const char *option, const char *value, cloche_error *error)
{
        const struct setting *options = task->kind->options,
                             *setting = setting_find(options, bytes_of(option));

        if (task->has_started)
                return fail(error, "this task has run already; make a new one");
        if (!setting)
                return setting_unknown(bytes_of(option), "option",
                                       (const struct setting *[]){ options, NULL }, error);
        if (arena_check(&task->arena, apply(task, setting, value, error), error) < 0)
                return fail_within(error, "--%s", option);
        return 0;
}

void cloche_task_cancel(cloche_task *task)
{
        task->cancelled = true;
        digest_cache_cancel(task->digests);
        for (size_t i = 0; i < COUNT(task->roles); i++) {
                const cloche_worker *worker = task->roles[i].worker;

                if (worker)
                        cloche_cancel(worker);
        }
}

static int run_roles(cloche_task *task, cloche_error *error)
{
        if (!task->out)
                return fail(error, "no output folder was given; name a new one with --out");
        TRY(folder_check(&task->arena, task->out, error));
        return task->kind->run(task, error);
}

static int run(void *context, cloche_error *error)
{
        cloche_task *task = context;
        int result = run_roles(task, error);

        for (size_t i = 0; i < COUNT(task->roles); i++)
                role_stop(&task->roles[i]);
        if (result < 0 && !task->published)
                task_go_on(task, error);
        if (result < 0)
                task_tidy_error(task, error);
        folder_release(&task->folder);
        task->secrets = NULL;
        return result;
}

int cloche_task_start(cloche_task *task, const cloche_secrets *secrets, cloche_error *error)
{
        if (task->has_started)
                return fail(error, "this task has run already; make a new one");
        if (task->errands.fd < 0)
                TRY(errands_open(&task->errands, error));
        task->secrets = secrets;
        task->run = (struct errand){ .run = run, .context = task };
        TRY(errands_send(&task->errands, &task->run, error));
        task->has_started = true;
        return 0;
}

int cloche_task_fd(const cloche_task *task)
{
        return task->errands.fd;
}

int cloche_task_poll(cloche_task *task, int timeout_ms, cloche_error *error)
{
        const uint64_t deadline = deadline_after(timeout_ms);

        if (!task->has_started)
                return fail(error, "this task has not started");
        while (task->run.underway && !errands_take(&task->errands)) {
                if (milliseconds_until(deadline) == 0)
                        return 0;
                poll(&(struct pollfd){ .fd = task->errands.fd, .events = POLLIN }, 1,
                     milliseconds_until(deadline));
        }
        errands_join(&task->errands);
        return errand_finish(&task->run, error) < 0 ? -1 : 1;
}

int cloche_task_run(cloche_task *task, const cloche_secrets *secrets, cloche_error *error)
{
        TRY(cloche_task_start(task, secrets, error));
        return cloche_task_poll(task, -1, error) < 0 ? -1 : 0;
}

const char *cloche_task_document(const cloche_task *task)
{
        return !task->run.underway && task->published ? task->document.data : NULL;
}
