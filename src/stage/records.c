#include "stage/records.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/span.h"

#define HEADING "cloche stage "

int records_read(struct arena *arena, const char *path, string_list *records, cloche_error *error)
{
        scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
        scoped_buffer struct buffer content = { 0 };

        if (file < 0)
                return errno == ENOENT ? 0 : fail_errno(error, "cannot read %s", path);
        TRY(read_stream(file, path, 4096 * MIB, &content, error));

        const char *text = arena_copy(arena, buffer_bytes(&content)), *end = text + content.size;
        TRY(arena_check(arena, 0, error));
        const char *first = after(text, HEADING STAGE_FORMAT "\n");
        if (!first && after(text, HEADING))
                return fail(error, "%s has the format of a later Cloche; use that version", path);
        if (!first || (first < end && end[-1]))
                return fail(error, "%s is damaged", path);
        for (const char *record = first; record < end; record += strlen(record) + 1)
                list_add(arena, records, record);
        return arena_check(arena, 0, error);
}

int64_t record_number(const char **rest)
{
        char *end;
        int64_t number = strtoll(*rest, &end, 10);

        *rest = end + (*end == ' ');
        return number;
}

const char *record_word(struct arena *arena, const char **rest)
{
        const char *start = *rest, *end = strchrnul(start, ' ');

        *rest = end + (*end == ' ');
        return arena_copy(arena, between(start, end));
}

int records_write(const char *path, const struct buffer *records, cloche_error *error)
{
        scoped_buffer struct buffer content = { 0 };

        TRY(buffer_check(records, error));
        buffer_format(&content, HEADING STAGE_FORMAT "\n");
        buffer_append(&content, buffer_bytes(records).data, records->size);
        TRY(buffer_check(&content, error));
        return write_file_atomically(AT_FDCWD, path, buffer_bytes(&content), error);
}
