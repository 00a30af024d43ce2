/* Any text gives entries or a message with its place, and entries mean the same once quoted or saved with
 * CRLF. */
#include "secret/env_file.h"
#include "base/buffer.h"
#include "secret/looks.h"
#include "secret/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
        if (!condition)
                abort();
}

static int write_quoted(void *text, const char *name, const char *value, cloche_error *error)
{
        require(is_imported_name(bytes_of(name)));
        require(looks_secret_in_file(bytes_of(name), bytes_of(value)) || !url_password(bytes_of(value)).size);
        buffer_format(text, "%s=\"", name);
        for (; *value; value++) {
                if (strchr("\"\\\r", *value))
                        buffer_append(text, "\\", 1);
                buffer_append(text, *value == '\r' ? "r" : value, 1);
        }
        buffer_append(text, "\"\n", 2);
        return buffer_check(text, error);
}

static void require_entries(const struct buffer *text, const struct buffer *expected)
{
        scoped_buffer struct buffer quoted = { 0 };

        require(env_parse(buffer_bytes(text), "file", write_quoted, &quoted, NULL) == 0);
        require(same(buffer_bytes(&quoted).data, buffer_bytes(expected).data));
}

static const char *find_short_names(void *context, const char *name)
{
        (void)context;
        return strlen(name) < 3 ? name + 1 : NULL;
}

/* A reference here is replaced by less than it takes to write it. */
static void require_bounded_expansion(struct bytes text)
{
        scoped_buffer struct buffer value = { 0 };

        if (expand(&(struct expansion){ find_short_names, NULL, text.size }, text, &value, NULL) == 0)
                require(value.size <= text.size && strlen(buffer_bytes(&value).data) == value.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped_buffer struct buffer quoted = { 0 }, windows = { 0 };
        cloche_error error;

        require_bounded_expansion((struct bytes){ (const char *)data, size });
        if (env_parse((struct bytes){ (const char *)data, size }, "file", write_quoted, &quoted, &error) <
            0) {
                const char *line = after(error.message, "file:");

                require(line && strtoul(line, NULL, 10) - 1 <= size);
                return 0;
        }
        require_entries(&quoted, &quoted);
        for (size_t i = 0; i < size; i++) {
                if (data[i] == '\n' && (i == 0 || data[i - 1] != '\r'))
                        buffer_append(&windows, "\r", 1);
                buffer_append(&windows, data + i, 1);
        }
        require_entries(&windows, &quoted);
        return 0;
}
