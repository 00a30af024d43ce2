#include "base/lines.h"

#include "base/file.h"

enum {
        READ_SIZE = 64 * 1024,
};

/* Returns how many bytes came. */
static ssize_t read_ahead(struct lines *lines, cloche_error *error)
{
        if (lines->used)
                buffer_drop(&lines->ahead, lines->used);
        lines->used = 0;

        char *room = buffer_reserve(&lines->ahead, READ_SIZE);
        if (!room)
                return fail_memory(error);
        ssize_t size = lines->is_stream ? TEMP_FAILURE_RETRY(read(lines->fd, room, READ_SIZE))
                                        : pread(lines->fd, room, READ_SIZE,
                                                (off_t)(lines->offset + lines->ahead.size));
        if (size < 0)
                return fail_errno(error, "cannot read %s", lines->name);
        buffer_commit(&lines->ahead, (size_t)size);
        return size;
}

int lines_next(struct lines *lines, struct bytes *line, cloche_error *error)
{
        for (size_t searched = 0;;) {
                const char *start = buffer_bytes(&lines->ahead).data + lines->used;
                size_t size = lines->ahead.size - lines->used;
                const char *end = memchr(start + searched, '\n', size - searched);

                *line = (struct bytes){ start, end ? (size_t)(end + 1 - start) : size };
                if (line->size > lines->limit)
                        return fail(error, "%s:%zu: the line is above the limit of %zu MiB", lines->name,
                                    lines->number + 1, lines->limit / MIB);
                if (end || lines->ended)
                        break;
                ssize_t result = read_ahead(lines, error);
                TRY(result);
                lines->ended = result == 0;
                searched = size;
        }
        lines->used += line->size;
        lines->offset += line->size;
        lines->number++;
        return line->size > 0;
}

int lines_next_run(struct lines *lines, struct bytes *run, cloche_error *error)
{
        int more = lines_next(lines, run, error);

        if (more <= 0)
                return more;
        /* These came with one read, and so are below any limit. */
        size_t size = 0;
        for (size_t i = lines->used; i < lines->ahead.size; i++)
                if (lines->ahead.data[i] == '\n') {
                        size = i + 1 - lines->used;
                        lines->number++;
                }
        lines->used += size;
        lines->offset += size;
        run->size += size;
        return 1;
}

void lines_release(struct lines *lines)
{
        buffer_release(&lines->ahead);
}
