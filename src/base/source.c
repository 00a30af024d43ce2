#include "base/source.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

#define DELETED " (deleted)"

/* path_absolute would resolve a link before a "..", and so hide it from being judged. */
static int spell(struct arena *arena, const char *path, const char **spelled, cloche_error *error)
{
        if (!strstr(path, "../"))
                return path_absolute(arena, NULL, path, spelled, error);
        TRY(path_absolute(arena, NULL, *path == '/' ? "/" : ".", spelled, error));
        *spelled = path_join(arena, *spelled, path + strspn(path, "/"));
        return 0;
}

int source_note(struct arena *arena, const char *path, int fd, struct source *source, cloche_error *error)
{
        char opened[PATH_MAX] = "";
        struct stat status, named;

        if (readlink(descriptor_path(fd).text, opened, sizeof opened - 1) < 0 || fstat(fd, &status) < 0)
                return fail_errno(error, "cannot resolve %s", path);

        /* The kernel adds this word to the path of a removed file, but a name may end in it too. */
        const bool is_deleted =
                ends_with(opened, DELETED) && (lstat(opened, &named) < 0 || !is_same_file(&named, &status));
        if (is_deleted)
                opened[strlen(opened) - strlen(DELETED)] = '\0';
        source->opened = arena_string(arena, opened);
        source->is_file = S_ISREG(status.st_mode) && !is_deleted;
        return arena_check(arena, spell(arena, path, &source->spelled, error), error);
}

int source_read(struct arena *arena, const char *path, size_t limit, struct buffer *content,
                struct source *source, cloche_error *error)
{
        scoped_fd int fd = open_to_read(path);

        if (fd < 0)
                return fail_errno(error, "cannot read %s", path);
        TRY(source_note(arena, path, fd, source, error));
        return read_stream(fd, path, limit, content, error);
}

struct source source_copy(struct arena *arena, struct source source)
{
        source.spelled = source.spelled ? arena_string(arena, source.spelled) : NULL;
        source.opened = source.opened ? arena_string(arena, source.opened) : NULL;
        return source;
}

bool names_descriptor(const char *path)
{
        const char *number = after(path, "/dev/fd/") ?: after(path, "/proc/self/fd/");

        return number ? !strchr(number, '/') : same(path, "/dev/stdin");
}
