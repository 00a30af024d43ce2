#include "batch/lines.h"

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
        ssize_t size = pread(lines->fd, room, READ_SIZE, (off_t)(lines->offset + lines->ahead.size));
        if (size < 0)
                return fail_errno(error, "cannot read %s", lines->name);
        buffer_commit(&lines->ahead, (size_t)size);
        return size;
}

int lines_next(struct lines *lines, struct bytes *line, cloche_error *error)
{
        for (size_t searched = 0, came = 1;;) {
                const char *start = buffer_bytes(&lines->ahead).data + lines->used;
                size_t size = lines->ahead.size - lines->used;
                const char *end = memchr(start + searched, '\n', size - searched);

                *line = (struct bytes){ start, end ? (size_t)(end + 1 - start) : size };
                if (line->size > lines->limit)
                        return fail(error, "%s:%zu: the line is above the limit of %zu MiB", lines->name,
                                    lines->number + 1, lines->limit / MIB);
                if (end || !came)
                        break;
                ssize_t result = read_ahead(lines, error);
                TRY(result);
                came = (size_t)result;
                searched = size;
        }
        lines->used += line->size;
        lines->offset += line->size;
        lines->number++;
        return line->size > 0;
}

void lines_release(struct lines *lines)
{
        buffer_release(&lines->ahead);
}
