#include "task/task.h"

#include "base/file.h"
#include "base/path.h"
#include "task/inspect.h"

cloche_task *task_new(const struct task_kind *kind)
{
        scoped(cloche_task_free_pointer) cloche_task *task = malloc(sizeof *task);

        if (!task)
                return NULL;
        *task = (cloche_task){ .kind = kind, .folder = NO_FOLDER, .digests = digest_cache_new() };
        for (size_t i = 0; i < COUNT(task->roles); i++) {
                task->roles[i].name = kind->options[i].name;
                if (!(task->roles[i].spec = cloche_spec_new()))
                        return NULL;
                task->roles[i].spec->is_role = true;
        }
        return task->digests ? take(task) : NULL;
}

void cloche_task_free(cloche_task *task)
{
        if (!task)
                return;
        for (struct role *role = task->roles; role < task->roles + COUNT(task->roles); role++) {
                if (!role->session)
                        cloche_worker_free(role->worker);
                cloche_session_free(role->session);
                cloche_spec_free(role->spec);
        }
        filter_release(&task->filter);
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

static int load_role(cloche_task *task, struct role *role, const char *file, cloche_error *error)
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
                return load_role(task, role, value, error);
        if (same(setting->name, "params"))
                return set_parameters(task, value, error);
        return path_absolute(&task->arena, NULL, value,
                             same(setting->name, "out") ? &task->out : &task->dataset, error);
}

int cloche_task_set(cloche_task *task, const char *option, const char *value, cloche_error *error)
{
        const struct setting *options = task->kind->options,
                             *setting = setting_find(options, bytes_of(option));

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
        for (size_t i = 0; i < COUNT(task->roles); i++) {
                const cloche_worker *worker = task->roles[i].worker;

                if (worker)
                        cloche_cancel(worker);
        }
}

int task_go_on(const cloche_task *task, cloche_error *error)
{
        return task->cancelled
                       ? fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled; %s was not written", task->out)
                       : 0;
}

int check_nameable(const char *path, cloche_error *error)
{
        return is_utf8(bytes_of(path))
                       ? 0
                       : fail(error, "a request cannot name %s: it is not UTF-8; rename it", path);
}

int task_begin(cloche_task *task, const char *name, const char **path, cloche_error *error)
{
        if (task->before_start)
                task->before_start();
        TRY(task_go_on(task, error));
        TRY(folder_begin(&task->folder, &task->arena, task->out, error));
        TRY(folder_add(&task->folder, name, error));
        *path = path_join(&task->arena, task->folder.staging, name);
        return arena_check(&task->arena, check_nameable(*path, error), error);
}

int task_inspect(cloche_task *task, const char *path, struct digest *digest, cloche_error *error)
{
        TRY(inspect_tree(&(struct inspection){ task->filter.all, &task->cancelled, path, path_name(path) },
                         error));
        TRY(task_go_on(task, error));
        return digest_path(path, task->digests, digest, error);
}

int task_verify(cloche_task *task, const char *path, const char *expected, cloche_error_kind kind,
                const char *change, cloche_error *error)
{
        struct digest digest;

        TRY(digest_path(path, task->digests, &digest, error));
        return same(digest.hex, expected) ? 0 : fail_as(error, kind, "%s %s", path, change);
}

json_t *task_parameters(const cloche_task *task)
{
        return task->parameters ? json_incref(task->parameters) : json_object();
}

json_t *task_public_parameters(const cloche_task *task)
{
        scoped_json json_t *parameters = task_parameters(task);
        scoped_buffer struct buffer text = { 0 };
        json_t *redacted = NULL;

        if (json_write_shortest(parameters, JSON_COMPACT, &text, NULL) == 0)
                filter_parse(&task->filter, buffer_bytes(&text), "--params", &redacted, NULL);
        return redacted;
}

void task_tidy_error(const cloche_task *task, cloche_error *error)
{
        scoped_buffer struct buffer moved = { 0 }, redacted = { 0 };
        const char *staging = task->folder.staging, *rest = error->message;

        for (const char *found; staging && (found = strstr(rest, staging)); rest = found + strlen(staging))
                buffer_format(&moved, "%.*s%s", (int)(found - rest), rest, task->out);
        buffer_format(&moved, "%s", rest);
        /* What came from a worker is redacted already, and short secrets would riddle Cloche's own words. */
        if (buffer_check(&moved, error) == 0 &&
            redact_text(task->filter.long_only, buffer_bytes(&moved), &redacted, error) == 0)
                text_printable(buffer_bytes(&redacted), error->message, sizeof error->message);
        /* A refusal may come before there is a filter. */
        if (!task->filter.all)
                fail_redacted(task->secrets, error);
}

int task_publish(cloche_task *task, json_t *document, cloche_error *error)
{
        scoped_json json_t *owned = document;

        TRY(json_write_shortest(owned, JSON_INDENT(2), &task->document, error));
        buffer_append(&task->document, "\n", 1);
        TRY(buffer_check(&task->document, error));
        TRY(write_file_atomically(task->folder.fd, task->kind->document, buffer_bytes(&task->document),
                                  error));
        TRY(task_go_on(task, error));
        TRY(folder_publish(&task->folder, error));
        task->published = true;
        return 0;
}

static int run(cloche_task *task, cloche_error *error)
{
        if (!task->out)
                return fail(error, "no output folder was given; name a new one with --out");
        TRY(folder_check(&task->arena, task->out, error));
        return task->kind->run(task, error);
}

int cloche_task_run(cloche_task *task, const cloche_secrets *secrets, cloche_error *error)
{
        cloche_error failure;

        if (task->has_run)
                return fail(error, "this task has run already; make a new one");
        task->has_run = true;
        task->secrets = secrets;

        int result = run(task, &failure);
        for (size_t i = 0; i < COUNT(task->roles); i++)
                role_stop(&task->roles[i]);
        if (result < 0 && !task->published)
                task_go_on(task, &failure);
        if (result < 0)
                task_tidy_error(task, &failure);
        folder_release(&task->folder);
        task->secrets = NULL;
        return result < 0 ? fail_with(error, &failure) : 0;
}

const char *cloche_task_document(const cloche_task *task)
{
        return task->published ? task->document.data : NULL;
}
