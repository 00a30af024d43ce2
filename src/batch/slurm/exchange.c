#include "batch/slurm/exchange.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "digest/digest.h"

enum {
        PREFIX_DIGITS = 12,
};

/* The prefix comes from the batch's key, which no job can read. Before the first run on Slurm there is no
 * exchange folder to hide, so a job could make one up. */
const char *exchange_run_prefix(struct arena *arena, const struct directory *directory)
{
        struct digest digest = digest_bytes(bytes_of(directory->key));

        return arena_format(arena, "cloche-%.*s-", PREFIX_DIGITS, digest.hex);
}

static int open_own_folder(int parent, const char *name, const char *path, int *fd, cloche_error *error)
{
        struct stat status;

        *fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (*fd < 0 || fstat(*fd, &status) < 0)
                error_set(error, errno, "cannot use %s", path);
        else if (status.st_uid != geteuid() || (status.st_mode & 0777) != 0700)
                error_set(error, 0, "cannot use %s: others could ask for secrets through it", path);
        else
                return 0;
        close_fd(fd);
        return fail_advising(error, "it must be your own folder with mode 0700");
}

int exchange_open(struct exchange *exchange, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *parent_path = path_parent(&arena, exchange->path);
        scoped_fd int parent = -1;

        TRY(arena_check(&arena, open_own_folder(AT_FDCWD, parent_path, parent_path, &parent, error), error));
        return open_own_folder(parent, path_name(exchange->path), exchange->path, &exchange->fd, error);
}

int exchange_create(struct exchange *exchange, struct arena *arena, const struct directory *directory,
                    cloche_error *error)
{
        scoped_fd int parent = -1;
        char name[17];

        TRY(random_name(name, sizeof name, error));
        exchange->path = arena_format(arena, "%s/" EXCHANGE_NAME "/%s%s", directory->path,
                                      exchange_run_prefix(arena, directory), name);
        const char *parent_path = path_parent(arena, exchange->path);
        TRY(arena_check(arena, 0, error));
        if (make_own_folder(parent_path) < 0)
                return fail_errno(error, "cannot create %s", parent_path);
        TRY(open_own_folder(AT_FDCWD, parent_path, parent_path, &parent, error));
        if (make_own_folder(exchange->path) < 0)
                return fail_errno(error, "cannot create %s", exchange->path);
        return exchange_open(exchange, error);
}

void exchange_remove(struct exchange *exchange)
{
        close_fd(&exchange->fd);
        remove_tree(AT_FDCWD, exchange->path);
}

int exchange_put(const struct exchange *exchange, const char *name, struct bytes content, cloche_error *error)
{
        return write_file_atomically(exchange->fd, name, content, error) < 0
                       ? fail_within(error, "%s", exchange->path)
                       : 0;
}

/* Opening it anew makes a network file system forget what it has cached of it. */
static DIR *list(int folder)
{
        scoped_fd int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        DIR *listing = fd < 0 ? NULL : fdopendir(fd);

        if (listing)
                take_fd(&fd);
        return listing;
}

static int read_entry(const struct exchange *exchange, const char *name, struct buffer *content,
                      cloche_error *error)
{
        scoped_fd int fd = openat(exchange->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0)
                return fail_errno(error, "cannot read %s/%s", exchange->path, name);
        return read_stream(fd, name, SIZE_MAX - 1, content, error);
}

int exchange_get(const struct exchange *exchange, const char *name, struct buffer *content,
                 cloche_error *error)
{
        scoped_dir DIR *fresh = list(exchange->fd);

        TRY(read_entry(exchange, name, content, error));
        unlinkat(exchange->fd, name, 0);
        return 0;
}

int exchange_collect(const struct exchange *exchange, const char *suffix, exchange_visitor visit,
                     void *context, cloche_error *error)
{
        scoped_dir DIR *listing = list(exchange->fd);
        int count = 0;

        if (!listing)
                return fail_errno(error, "cannot read %s", exchange->path);
        for (struct dirent *entry; (entry = readdir(listing));) {
                scoped_buffer struct buffer content = { 0 };

                if (!ends_with(entry->d_name, suffix))
                        continue;
                TRY(read_entry(exchange, entry->d_name, &content, error));
                TRY(visit(context, strtoull(entry->d_name, NULL, 10), buffer_bytes(&content), error));
                unlinkat(exchange->fd, entry->d_name, 0);
                count++;
        }
        return count;
}
