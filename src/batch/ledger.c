#include "batch/ledger.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/path.h"

#define SIFTED_NAME ".results.new"

enum {
        LOCK_ATTEMPTS = 50,
        LOCK_PAUSE_MS = 10,
};

static int fail_to_write(const struct directory *directory, const char *name, cloche_error *error)
{
        bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

        error_set(error, errno, "cannot write %s/%s", directory->path, name);
        return full ? fail_advising(error, "make room, then go on with --resume") : -1;
}

int open_own_file(int directory, const char *name, int flags)
{
        /* Not blocking, in case a pipe has taken its place. */
        scoped_fd int fd =
                openat(directory, name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        struct stat status;

        /* Asking is cheaper than a change, which the file system would journal. */
        if (fd < 0 || fstat(fd, &status) < 0)
                return -1;
        return (status.st_mode & ALLPERMS) != 0600 && fchmod(fd, 0600) < 0 ? -1 : take_fd(&fd);
}

int make_own_folder(const char *path)
{
        scoped(arena_release) struct arena arena = { 0 };

        if (mkdir(path, 0700) == 0)
                return chmod(path, 0700);
        if (errno != ENOENT || !*path)
                return errno == EEXIST ? 0 : -1;

        const char *parent = path_parent(&arena, path);
        errno = ENOMEM;
        if (arena.exhausted || make_own_folder(parent) < 0)
                return -1;
        return mkdir(path, 0700) < 0 ? -1 : chmod(path, 0700);
}

static int open_folders(struct directory *directory, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        if (make_own_folder(path_join(&arena, directory->path, LOGS_NAME)) < 0 ||
            (directory->fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
            (directory->logs =
                     openat(directory->fd, LOGS_NAME, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
                return arena_check(&arena, fail_to_write(directory, LOGS_NAME, error), error);
        return 0;
}

static int take_lock(struct ledger *ledger, const struct directory *directory, cloche_error *error)
{
        if ((ledger->lock = open_own_file(directory->fd, KEY_NAME, O_RDWR)) < 0)
                return fail_to_write(directory, KEY_NAME, error);
        /* A supervisor that a killed batch was just starting holds its lock for a moment longer. */
        for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
                if (flock(ledger->lock, LOCK_EX | LOCK_NB) == 0)
                        return 0;
                if (errno != EWOULDBLOCK)
                        return fail_errno(error, "cannot lock %s", directory->path);
                poll(NULL, 0, LOCK_PAUSE_MS);
        }
        return fail(error, "another batch is using %s; wait for it, or give another --out", directory->path);
}

static int load_key(const struct ledger *ledger, struct directory *directory, cloche_error *error)
{
        const ssize_t size = sizeof directory->key - 1;

        if (pread(ledger->lock, directory->key, size, 0) == size)
                return 0;
        TRY(random_name(directory->key, sizeof directory->key, error));
        return write_all(ledger->lock, directory->key, size) < 0 ? fail_to_write(directory, KEY_NAME, error)
                                                                 : 0;
}

static int cut_unfinished_line(int fd)
{
        const off_t size = lseek(fd, 0, SEEK_END);
        off_t end = size;
        char block[4096];

        for (const char *line_end = NULL; end > 0 && !line_end;) {
                off_t start = MAX(0, end - (off_t)sizeof block);

                if (pread(fd, block, (size_t)(end - start), start) != end - start)
                        return -1;
                line_end = memrchr(block, '\n', (size_t)(end - start));
                end = line_end ? start + (line_end + 1 - block) : start;
        }
        return end < size ? ftruncate(fd, end) : 0;
}

static int open_lines(const struct directory *directory, const char *name, int *fd, cloche_error *error)
{
        if ((*fd = open_own_file(directory->fd, name, O_RDWR | O_APPEND)) < 0 || cut_unfinished_line(*fd) < 0)
                return fail_to_write(directory, name, error);
        return 0;
}

int ledger_open(struct ledger *ledger, struct directory *directory, bool resume, cloche_error *error)
{
        struct stat status;

        TRY(open_folders(directory, error));
        TRY(take_lock(ledger, directory, error));
        if (!resume && fstatat(directory->fd, CLOCHE_RESULTS_NAME, &status, 0) == 0 && status.st_size > 0)
                return fail(error, "%s holds results already; go on with --resume, or give another --out",
                            directory->path);
        TRY(load_key(ledger, directory, error));
        return open_lines(directory, CLOCHE_RESULTS_NAME, &ledger->results, error);
}

void ledger_close(struct ledger *ledger, struct directory *directory)
{
        close_fd(&ledger->results);
        close_fd(&directory->logs);
        close_fd(&directory->fd);
        close_fd(&ledger->lock);
}

int ledger_append(const struct ledger *ledger, const struct directory *directory, struct bytes line,
                  cloche_error *error)
{
        if (write_all(ledger->results, line.data, line.size) == 0)
                return 0;
        fail_to_write(directory, CLOCHE_RESULTS_NAME, error);
        cut_unfinished_line(ledger->results);
        return -1;
}

/* The two files that take the lines, from the first retired one on. */
struct sieve {
        int kept, retired;
};

static void sieve_release(struct sieve *sieve)
{
        close_fd(&sieve->kept);
        close_fd(&sieve->retired);
}

/* The first `size` bytes of the results are kept. */
static int sieve_open(struct sieve *sieve, const struct ledger *ledger, const struct directory *directory,
                      off_t size, cloche_error *error)
{
        TRY(open_lines(directory, SUPERSEDED_NAME, &sieve->retired, error));
        unlinkat(directory->fd, SIFTED_NAME, 0);
        if ((sieve->kept = open_own_file(directory->fd, SIFTED_NAME, O_WRONLY | O_EXCL)) < 0)
                return fail_to_write(directory, SIFTED_NAME, error);
        for (off_t copied = 0; copied < size;)
                if (copy_file_range(ledger->results, &copied, sieve->kept, NULL, (size_t)(size - copied),
                                    0) <= 0)
                        return fail_to_write(directory, SIFTED_NAME, error);
        return 0;
}

static int sift_lines(struct sieve *sieve, const struct ledger *ledger, const struct directory *directory,
                      ledger_judge judge, void *context, cloche_error *error)
{
        scoped_lines struct lines lines = { .fd = ledger->results,
                                            .name = CLOCHE_RESULTS_NAME,
                                            .limit = SIZE_MAX };
        struct bytes line;
        int more;

        while ((more = lines_next(&lines, &line, error)) > 0) {
                int keep = judge(context, line, lines.offset - line.size, error);

                TRY(keep);
                if (!keep && sieve->kept < 0)
                        TRY(sieve_open(sieve, ledger, directory, (off_t)(lines.offset - line.size), error));
                if (sieve->kept >= 0 &&
                    write_all(keep ? sieve->kept : sieve->retired, line.data, line.size) < 0)
                        return fail_to_write(directory, keep ? SIFTED_NAME : SUPERSEDED_NAME, error);
        }
        if (more == 0 && sieve->kept >= 0 &&
            (fdatasync(sieve->retired) < 0 || fdatasync(sieve->kept) < 0 ||
             renameat(directory->fd, SIFTED_NAME, directory->fd, CLOCHE_RESULTS_NAME) < 0))
                return fail_to_write(directory, CLOCHE_RESULTS_NAME, error);
        return more;
}

int ledger_sift(struct ledger *ledger, const struct directory *directory, ledger_judge judge, void *context,
                cloche_error *error)
{
        scoped(sieve_release) struct sieve sieve = { .kept = -1, .retired = -1 };

        if (sift_lines(&sieve, ledger, directory, judge, context, error) < 0) {
                unlinkat(directory->fd, SIFTED_NAME, 0);
                return -1;
        }
        close_fd(&ledger->results);
        return open_lines(directory, CLOCHE_RESULTS_NAME, &ledger->results, error);
}
