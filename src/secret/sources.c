/* Binding secrets from variables, files, descriptors and env files. */
#include <limits.h>
#include <stdio.h>

#include "base/span.h"
#include "secret/env_file.h"
#include "secret/names.h"
#include "secret/store.h"

/* A source may also hold a byte order mark and a CRLF. */
#define SOURCE_SIZE_LIMIT (SECRET_SIZE_LIMIT + 5)
#define SHORTEST_TOKEN 16

/* Has exactly one source. */
struct binding {
        struct bytes name;
        const char *variable, *path;
        int fd;
};

static bool parse_source(const char *source, struct binding *binding)
{
        const char *number = after(source, "fd:");
        uint64_t fd;

        binding->variable = after(source, "env:");
        binding->path = after(source, "file:");
        if (binding->variable)
                return is_variable_name(bytes_of(binding->variable));
        if (binding->path)
                return *binding->path;
        if (!number || !parse_count(number, &fd) || fd > INT_MAX)
                return false;
        binding->fd = (int)fd;
        return true;
}

/* Many tokens are well-formed names, and `--secret $TOKEN` is an easy slip. */
static bool may_be_token(const char *name)
{
        bool has_lower_case = strpbrk(name, "abcdefghijklmnopqrstuvwxyz");

        return strlen(name) >= 16 && strpbrk(name, "0123456789") && (has_lower_case || !strchr(name, '_'));
}

static int parse_binding(const char *text, struct binding *binding, cloche_error *error)
{
        const char *end = strchrnul(text, '=');

        *binding = (struct binding){ .name = { text, (size_t)(end - text) }, .variable = text, .fd = -1 };
        TRY(secret_check_name(binding->name, error));
        /* The name is not quoted either, because a padded base64 value reads as a name and an unknown
         * source. */
        if (*end && !parse_source(end + 1, binding))
                return fail(error, "a secret's source must be env:VAR, file:PATH or fd:N; this one is not "
                                   "shown, as it may be a value");
        return 0;
}

int secret_binding_name(const char *binding, struct bytes *name, cloche_error *error)
{
        struct binding parsed;

        TRY(parse_binding(binding, &parsed, error));
        *name = parsed.name;
        return 0;
}

static int add_read(cloche_secrets *secrets, const char *name, struct bytes value, struct source source,
                    cloche_error *error)
{
        return secrets_add(secrets,
                           (struct secret){ name, value, source.is_file ? source.opened : NULL, source },
                           error);
}

/* A password may begin or end with a space on purpose, but a token does not. */
static bool is_token(struct bytes text)
{
        const char *end = text.data + text.size;

        return text.size >= SHORTEST_TOKEN && skip_to(text.data, end, " \t\r") == end &&
               skip_to(text.data, end, "0123456789") != end;
}

/* Strips the line ending and blank lines that editors add to a token's file. A file of several lines, such as
 * a key's, stays whole. */
static struct bytes sole_line(struct bytes text)
{
        struct bytes content = bytes_trim(text);
        const char *start = content.data, *end = start + content.size;

        if (!content.size)
                start = end = text.data;
        if (memchr(content.data, '\n', content.size))
                return text;
        if (is_token(content))
                return content;
        while (start > text.data && start[-1] != '\n')
                start--;
        end = skip_to(end, text.data + text.size, "\r\n");
        return (struct bytes){ start, (size_t)(end - start) };
}

static int read_source(struct arena *arena, const struct binding *binding, struct buffer *content,
                       struct source *source, cloche_error *error)
{
        char label[32];

        if (binding->path)
                return source_read(arena, binding->path, SOURCE_SIZE_LIMIT, content, source, error);
        snprintf(label, sizeof label, "descriptor %d", binding->fd);
        TRY(read_stream(binding->fd, label, SOURCE_SIZE_LIMIT, content, error));
        return source_note(arena, descriptor_path(binding->fd).text, binding->fd, source, error);
}

static int bind_content(cloche_secrets *secrets, const char *name, const struct binding *binding,
                        cloche_error *error)
{
        scoped_buffer struct buffer content = { 0 };
        scoped(arena_release) struct arena arena = { 0 };
        struct source source;

        if (read_source(&arena, binding, &content, &source, error) < 0)
                return content.size > SOURCE_SIZE_LIMIT ? secret_fail_too_large(error) : -1;

        struct bytes text = buffer_bytes(&content);
        if (is_utf16(text) && memchr(text.data, '\0', text.size))
                return fail(error, "the value holds NUL bytes, as UTF-16 does; save it as UTF-8");
        text = sole_line(without_bom(text));
        return add_read(secrets, name, text, source, error);
}

static int bind_variable(cloche_secrets *secrets, const char *name, const char *variable, cloche_error *error)
{
        const char *value = getenv(variable);

        if (value)
                return cloche_secrets_bind(secrets, name, value, strlen(value), error);
        if (may_be_token(variable))
                return fail(error,
                            "a secret's variable is not set; its name is not shown, as it may be a value");
        return fail(error, "secret %s: the variable %s is not set; export it, or name a source: %s=file:PATH",
                    name, variable, name);
}

int cloche_secrets_read(cloche_secrets *secrets, const char *binding, cloche_error *error)
{
        struct binding parsed;

        TRY(parse_binding(binding, &parsed, error));

        scoped_free char *name = strndup(parsed.name.data, parsed.name.size);
        if (!name)
                return fail_memory(error);
        if (parsed.variable)
                return bind_variable(secrets, name, parsed.variable, error);
        if (bind_content(secrets, name, &parsed, error) < 0)
                return fail_within(error, "secret %s", name);
        return 0;
}

struct loading {
        cloche_secrets *secrets;
        struct source source;
};

bool entry_is_secret(const char *name, const char *value)
{
        return *value && !is_regional_name(name);
}

static int bind_entry(void *context, const char *name, const char *value, cloche_error *error)
{
        const struct loading *loading = context;

        if (!entry_is_secret(name, value))
                return secrets_add_plain(loading->secrets, name, value, error);
        return add_read(loading->secrets, name, bytes_of(value), loading->source, error);
}

int cloche_secrets_load(cloche_secrets *secrets, const char *path, cloche_error *error)
{
        size_t count = cloche_secrets_count(secrets), plain_count = secrets_plain(secrets)->count;
        scoped(arena_release) struct arena arena = { 0 };
        struct loading loading = { .secrets = secrets };

        if (env_file_read(&arena, path, &loading.source, bind_entry, NULL, &loading, error) == 0)
                return 0;
        secrets_truncate(secrets, count, plain_count);
        return -1;
}
