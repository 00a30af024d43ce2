#include "task/state.h"

#include "base/file.h"
#include "base/path.h"
#include "task/inspect.h"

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
        /* Only long secrets are hidden here. What came from a worker is redacted already, and short secrets
         * would garble Cloche's own words. */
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
